import { TIME_PARTS } from "./time.ts";
import type { Kind } from "./values.ts";

/** A function that conditions may call. A method's receiver is its first parameter. */
export interface Signature {
  params: (Kind | undefined)[];
  result?: Kind;
  /** How many parameters may be left off the end. */
  optional?: number;
  /** The stricter helper that stands in for the evaluator's own function. */
  helper?: string;
  /** Parameters from this one on must be written out, not computed. */
  literalFrom?: number;
  /** It need not read all of its receiver, or it pays for that itself. */
  skims?: boolean;
}

const ANY = undefined;
const TEST: Signature = { params: ["string", "string"], result: "bool", skims: true };
const TIME_PART: Signature = {
  params: ["timestamp", "string"],
  optional: 1,
  result: "number",
  literalFrom: 1,
};

/** Written as `name(x)`. */
export const FUNCTIONS = new Map<string, Signature>([
  ["size", { params: [ANY], result: "number" }],
  ["int", { params: [ANY], result: "number", helper: "_int" }],
  ["double", { params: [ANY], result: "number", helper: "_double" }],
  ["string", { params: [ANY], result: "string" }],
  ["timestamp", { params: [ANY], result: "timestamp", helper: "_timestamp" }],
  ["duration", { params: ["string"], result: "other", literalFrom: 0 }],
  ["type", { params: [ANY], result: "other", skims: true }],
  ["dyn", { params: [ANY], skims: true }],
]);

/** What the words of a policy's dialect give. */
export const ADDED = new Map<string, Kind>([
  ["trusted", "bool"],
  ["addresses", "list"],
  ["hosts", "list"],
  ["accounts", "list"],
  ["within", "bool"],
  [".count", "number"],
  [".succeeded", "bool"],
  [".has", "bool"],
]);

/** Written as `x.name()`. */
export const METHODS = new Map<string, Signature>([
  ["size", { params: [ANY], result: "number" }],
  ["startsWith", TEST],
  ["endsWith", TEST],
  ["contains", { ...TEST, helper: "_contains" }],
  ["matches", { ...TEST, helper: "_matches", literalFrom: 1 }],
  ["lowerAscii", { params: ["string"], result: "string", helper: "_lowerAscii" }],
  ["upperAscii", { params: ["string"], result: "string", helper: "_upperAscii" }],
  ["trim", { params: ["string"], result: "string", helper: "_trim" }],
  ["split", { params: ["string", "string"], result: "list", helper: "_split", literalFrom: 1 }],
  ["join", { params: ["list", "string"], result: "string", helper: "_join", literalFrom: 1 }],
  [
    "indexOf",
    { params: ["string", "string"], result: "number", helper: "_indexOf", literalFrom: 1 },
  ],
  [
    "substring",
    { params: ["string", "number", "number"], optional: 1, result: "string", skims: true },
  ],
  ...Object.keys(TIME_PARTS).map((name) => [name, TIME_PART] as const),
]);

/** Macros that loop, with what they give. */
export const LOOPS = new Map<string, Kind>([
  ["all", "bool"],
  ["exists", "bool"],
  ["exists_one", "bool"],
  ["filter", "list"],
  ["map", "list"],
]);

/** What `type(x)` may be compared with. */
export const TYPE_NAMES = new Set(["string", "double", "bool", "list", "map", "null_type"]);
