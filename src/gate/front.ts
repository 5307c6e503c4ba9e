// What every `guardTools` shares: it gives a copy of each tool, with a front before what runs it.
import { findToolwardenError, GuardError, isGateError, type ToolwardenError } from "./errors.ts";
import type { BoundTool, Gate } from "./gate.ts";
import { isIdList } from "./ids.ts";
import { assertKnownKeys } from "./known-keys.ts";
import type { OuterAdmission, OuterAttempt } from "./outer.ts";
import type { JsonSchema } from "./schema.ts";

export interface GuardToolsOptions {
  /** Names of tools that no gate can stand in front of, and that may run with no check or receipt. */
  readonly unguarded?: readonly string[];
}

/** A framework's tool, as its adapter reads it. */
export interface Candidate {
  readonly name: string;
  readonly tool: object;
  /** The function that runs it, which may be a front already. */
  readonly seam: unknown;
  /** Why no gate can stand in front of it. */
  readonly obstacle?: string;
  schema(): JsonSchema;
  /** The members in which its copy differs. It is given the tool as each gate knows it. */
  fronts(gates: readonly BoundTool[]): Record<string, object>;
}

interface Mark {
  readonly own: unknown;
  gates?: ReadonlyMap<object, BoundTool>;
}

// A registered symbol is shared by every copy of the library.
const FRONT = Symbol.for("toolwarden.front");

const markOf = (member: unknown): Mark | undefined =>
  (member as { [FRONT]?: Mark } | undefined)?.[FRONT];

export function markFront<F extends object>(front: F, own: unknown): F {
  return Object.defineProperty(front, FRONT, { value: { own } satisfies Mark });
}

/**
 * The tool's own member, so that a second front replaces the first and nothing is decided twice.
 * It is bound to the original, which alone has the tool's state and private fields.
 */
export function behindFront<T, Key extends keyof T>(tool: T, key: Key): T[Key] {
  const member = tool[key];
  const mark = markOf(member);
  if (mark) return mark.own as T[Key];
  return typeof member === "function" ? member.bind(tool) : member;
}

/** A guarded copy of each tool, in order. One that is accepted as unguarded comes back as it is. */
export function guardedCopies(
  candidates: readonly Candidate[],
  gate: Pick<Gate, "bind">,
  options: GuardToolsOptions = {},
): object[] {
  if (typeof gate?.bind !== "function" || typeof gate === "function") {
    throw new TypeError("guardTools takes what guard([...]) returns as its second argument");
  }
  assertKnownKeys("guardTools", options, ["unguarded"]);
  const { unguarded = [] } = options;
  if (!isIdList(unguarded)) throw new TypeError("unguarded must be a list of tool names");

  return candidates.map(({ name, tool, seam, obstacle, schema, fronts }) => {
    if (obstacle) {
      if (unguarded.includes(name)) return tool;
      throw new GuardError(
        "guard",
        `The tool "${name}" cannot be guarded: ${obstacle}. Remove it, or accept that with guardTools(tools, gate, { unguarded: ["${name}"] })`,
      );
    }
    const gates = new Map(markOf(seam)?.gates);
    gates.set(gate, gate.bind({ tool: name, schema: schema() }));
    const members = fronts([...gates.values()].reverse());
    for (const mark of Object.values(members).map(markOf)) if (mark) mark.gates = gates;
    return copyOf(tool, members);
  });
}

function copyOf(tool: object, members: object): object {
  const fields: PropertyDescriptorMap = {};
  for (let each = tool; each && each !== Object.prototype; each = Object.getPrototypeOf(each)) {
    for (const key of Reflect.ownKeys(each)) {
      const { get, enumerable, value } = Object.getOwnPropertyDescriptor(each, key) ?? {};
      if (Object.hasOwn(fields, key)) continue;
      // A getter may read a private field.
      if (get) fields[key] = { get: () => Reflect.get(tool, key), enumerable, configurable: true };
      else if (each === tool)
        fields[key] = { value, enumerable, configurable: true, writable: true };
    }
  }
  Object.assign(fields, Object.getOwnPropertyDescriptors(members));
  return Object.create(Object.getPrototypeOf(tool), fields);
}

/** Every gate admits the call, in turn. If one refuses, those before it give back what they spent. */
export async function admitAll(
  gates: readonly BoundTool[],
  args: unknown,
  attempt: OuterAttempt,
): Promise<OuterAdmission> {
  const [first, ...others] = gates as [BoundTool, ...BoundTool[]];
  const outer = await first.admitOuter(args, attempt);
  if (others.length === 0) return outer;
  const inner = await admitAll(others, args, { ...attempt, signal: outer.call.signal }).catch(
    (error) => {
      outer.settle({ status: "not-started", error });
      throw error;
    },
  );
  return {
    ...inner,
    enclose: (run) => outer.enclose(() => inner.enclose(run)),
    settle(outcome) {
      inner.settle(outcome);
      outer.settle(outcome);
    },
  };
}

/** Our error, if it is one for the host. Bad arguments are for the model to mend. */
export function refusalIn(thrown: unknown): ToolwardenError | undefined {
  const error = findToolwardenError(thrown);
  const isMendable =
    isGateError(error) && error.code === "GUARD_FAILED" && error.failure === "arguments";
  return isMendable ? undefined : error;
}
