// How a call's data looks to a condition. CEL calls values of unlike types unequal, which would let
// ["mallory"] slip past a rule on "mallory"; here they cannot be compared at all.
import { isPlain } from "../../gate/snapshot.ts";

/** The evaluator knows a timestamp by its class, and a fake clock in a test replaces `Date`. */
export const Timestamp = Date;

export type Kind = "number" | "string" | "bool" | "list" | "map" | "timestamp" | "null" | "other";

/** What a place in a policy takes. A key names a total, and values are vouched for. */
export type Wanted = Kind | "key" | "values";

export function fits(kind: Kind, wanted: Wanted): boolean {
  if (wanted === "values") return kind === "list" || fits(kind, "key");
  return kind === wanted || (wanted === "key" && (kind === "string" || kind === "number"));
}

const NAMES: Record<Wanted, string> = {
  key: "a string or a number",
  values: "a string, a number or a list",
  number: "a number",
  string: "a string",
  bool: "a boolean",
  list: "a list",
  map: "an object",
  timestamp: "a timestamp",
  null: "null",
  other: "another kind of value",
};

export function nameOf(kind: Wanted): string {
  return NAMES[kind];
}

export function kindOf(value: unknown): Kind {
  switch (typeof value) {
    case "string":
      return "string";
    case "number":
      return Number.isFinite(value) ? "number" : "other";
    case "bigint":
      return "number";
    case "boolean":
      return "bool";
    default:
      if (value === null) return "null";
      if (Array.isArray(value)) return "list";
      if (value instanceof Timestamp) return "timestamp";
      return value instanceof Map || isPlain(value) ? "map" : "other";
  }
}

/** Objects become Maps, since the evaluator trips over an own `constructor` field. */
export function toCel(value: unknown, charge?: (steps: number) => void): unknown {
  if (typeof value === "string") return value;
  // Every number in data is a double, as in JSON, unless that would round it.
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (Array.isArray(value)) {
    charge?.(1 + value.length / 2);
    return value.map((item) => toCel(item ?? null, charge));
  }
  if (isPlain(value)) {
    const keys = Object.keys(value);
    charge?.(4 + 2 * keys.length);
    const fields = new Map<string, unknown>();
    for (const key of keys)
      if (value[key] !== undefined) fields.set(key, toCel(value[key], charge));
    return fields;
  }
  if (value instanceof Timestamp) return new Timestamp(value);
  if (kindOf(value) === "other") throw new Unevaluable("it reads a value that is not JSON");
  return value;
}

export function fail(message: string): never {
  throw new Unevaluable(message);
}

/** Why a condition has no answer for one call. The message never quotes a value. */
export class Unevaluable extends Error {
  constructor(message: string) {
    // A loop can raise one for each item, and a stack trace is most of the cost.
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = 0;
    super(message);
    Error.stackTraceLimit = stackTraceLimit;
  }
}
