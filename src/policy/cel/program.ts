// A lowered condition, parsed by the evaluator. Rules that differ only in the fields that they read
// share one, and conditions with like variables share an environment, so a large policy stays small.
import type { Environment } from "@marcbachmann/cel-js";
import { environment } from "./environment.ts";
import type { Input } from "./reads.ts";
import { tame } from "./tame.ts";

export interface Program {
  run(variables: Record<string, unknown>): unknown;
  loops: boolean;
}

const CEL_TYPES: Record<string, string> = {
  string: "string",
  bool: "bool",
  presence: "bool",
  timestamp: "google.protobuf.Timestamp",
};

const MAX_REMEMBERED = 2000;
const programs = new Map<string, Program>();
const readings = new Map<string, readonly Input[]>();
const environments = new Map<string, Environment>();

/** Throws the evaluator's error if the source does not fit its variables. */
export function programOf(source: string, inputs: readonly Input[]): Program {
  const types = inputs.map(({ kind = "", isDouble }) =>
    isDouble ? "double" : (CEL_TYPES[kind] ?? "dyn"),
  );
  const loops = source.includes("_loop(");
  const shape = `${types} ${loops}`;
  return remembered(programs, `${shape} ${source}`, () => {
    const typed = remembered(environments, shape, () =>
      inputs.reduce(
        (each, { name }, i) => each.registerVariable(name, types[i] ?? "dyn"),
        environment.clone(),
      ),
    );
    const run = typed.parse(source);
    const { error } = run.check();
    if (error) throw error;
    tame(run.ast, loops);
    return { run, loops };
  });
}

/** One list for all the conditions that read the same fields, which keeps it in the CPU's cache. */
export function shared(inputs: readonly Input[]): readonly Input[] {
  return remembered(readings, JSON.stringify(inputs), () =>
    inputs.map((input) => ({ ...input, path: input.path.map(interned) })),
  );
}

/** V8 reads a field much faster by a name that has been a key, than by a slice of the source. */
function interned(step: string | number): string | number {
  return typeof step === "string" ? (Object.keys({ [step]: 0 })[0] ?? step) : step;
}

function remembered<T>(memory: Map<string, T>, key: string, make: () => T): T {
  const value = memory.get(key) ?? make();
  if (memory.size >= MAX_REMEMBERED) memory.clear();
  memory.set(key, value);
  return value;
}
