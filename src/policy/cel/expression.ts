import type { ASTNode } from "@marcbachmann/cel-js";
import { formatPath, isPlain } from "../../gate/snapshot.ts";
import { isRecord } from "../../log/json.ts";
import { environment } from "./environment.ts";
import { lower } from "./lower.ts";
import { converted, startMeter, stopMeter } from "./meter.ts";
import { type Dialect, withNatives } from "./native.ts";
import { type Program, programOf, shared } from "./program.ts";
import type { Input, Use } from "./reads.ts";
import { ConditionError, descendants } from "./syntax.ts";
import { fits, kindOf, nameOf, Timestamp, Unevaluable, type Wanted } from "./values.ts";

const MAX_SOURCE_LENGTH = 10_000;

/** The variables of one evaluation. `now` is in epoch milliseconds. */
export type Scope = Readonly<Record<string, unknown>>;

/** A compiled CEL expression. */
export interface Expression {
  source: string;
  uses: Use[];
  /** It then needs `recall` in its scope. */
  readsSession?: boolean;
  /** Never throws: where there is no answer, the answer is an `Unevaluable`. */
  evaluate(scope: Scope): unknown;
}

/** Throws a `ConditionError` that says what is wrong with the source. */
export function compile(
  source: string,
  variables: readonly string[],
  kind: Wanted,
  dialect?: Dialect,
): Expression {
  try {
    const {
      source: lowered,
      inputs,
      uses,
      natives,
      readsSession,
    } = lower(parse(source), variables, kind, dialect);
    const program = programOf(lowered, inputs);
    const plain = evaluate.bind(undefined, program, shared(inputs), kind);
    const extended = (scope: Scope): unknown =>
      readsSession && !scope.recall
        ? new Unevaluable("it reads the session, and the call has none. Give one in identify")
        : withNatives(natives, scope, () => plain(scope));
    return { source, uses, readsSession, evaluate: natives.length > 0 ? extended : plain };
  } catch (cause) {
    if (cause instanceof ConditionError) throw cause;
    const message =
      cause instanceof RangeError && /stack/.test(cause.message)
        ? "it is nested too deeply"
        : (cause as Error).message;
    throw new ConditionError(message.split("\n")[0], { cause });
  }
}

export function parse(source: string): ASTNode {
  if (source.length > MAX_SOURCE_LENGTH) {
    throw new ConditionError(`it is over ${MAX_SOURCE_LENGTH} characters long. Split the rule`);
  }
  const { ast } = environment.parse(source);
  // YAML joins the lines of a long condition, and a comment would then swallow all that follows.
  const literals = descendants(ast).filter((node) => node.op === "value");
  for (const { index } of source.matchAll(/\/\//g)) {
    if (literals.some(({ start, end }) => start <= index && index < end)) continue;
    throw new ConditionError(
      "a // comment can hide the lines after it. Put a # comment above the rule",
    );
  }
  return ast;
}

function evaluate(
  { run, loops }: Program,
  inputs: readonly Input[],
  kind: Wanted,
  scope: Scope,
): unknown {
  // A loop can raise an error for each item, and a stack trace is most of the cost.
  const stackTraceLimit = loops ? Error.stackTraceLimit : 0;
  try {
    if (loops) Error.stackTraceLimit = 0;
    startMeter(scope);
    // Most conditions need no more, and objects of one shape are quicker to fill and read.
    const variables: Record<string, unknown> = { v0: undefined, v1: undefined, v2: undefined };
    for (const input of inputs) variables[input.name] = read(input, scope);
    const value = run(variables);
    if (typeof value === "boolean" ? kind === "bool" : fits(kindOf(value), kind)) return value;
    return new Unevaluable(`it gives ${nameOf(kindOf(value))}, not ${nameOf(kind)}`);
  } catch (error) {
    if (error instanceof Unevaluable) return error;
    // The evaluator's own messages may quote a value.
    const { code, node } = error as { code?: string; node?: ASTNode };
    const unset = code === "unknown_variable" && inputs.find(({ name }) => name === node?.args);
    return new Unevaluable(unset ? explain(unset, scope) : "a value has the wrong type or size");
  } finally {
    stopMeter();
    if (loops) Error.stackTraceLimit = stackTraceLimit;
  }
}

/** Undefined where the field is missing or of another kind, which the evaluator takes as an error. */
function read({ path, kind, isDouble }: Input, scope: Scope): unknown {
  if (kind === "presence") {
    const parent = walk(scope, path, path.length - 1);
    return isPlain(parent) ? step(parent, path.at(-1) ?? "") !== undefined : undefined;
  }
  const value = walk(scope, path, path.length);
  if (value === undefined || (kind && kindOf(value) !== kind)) return undefined;
  return isDouble ? Number(value) : converted(value);
}

function walk(scope: Scope, path: Input["path"], length: number): unknown {
  if (length === 0) return scope;
  const root = path[0] as string;
  let value: unknown = root === "now" ? new Timestamp(scope.now as number) : scope[root];
  for (let i = 1; i < length; i++) value = step(value, path[i] as string | number);
  return value;
}

function step(parent: unknown, key: string | number): unknown {
  if (typeof key === "number") return Array.isArray(parent) ? parent[key] : undefined;
  return isRecord(parent) && Object.hasOwn(parent, key) ? parent[key] : undefined;
}

function explain({ path, kind }: Input, scope: Scope): string {
  const length = kind === "presence" ? path.length - 1 : path.length;
  const field = formatPath(String(path[0]), path.slice(1, length));
  const value = walk(scope, path, length);
  if (value === undefined) return `${field} is missing`;
  return `${field} is ${nameOf(kindOf(value))}, not ${nameOf(kind === "presence" || !kind ? "map" : kind)}`;
}
