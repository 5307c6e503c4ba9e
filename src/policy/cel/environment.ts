// The evaluator, with the helpers that a lowered condition calls where plain CEL is too lenient.
import { Environment } from "@marcbachmann/cel-js";
import { RE2JS } from "re2js";
import { zoneOffset } from "../../gate/time.ts";
import { ruleName } from "../../gate/tool-name.ts";
import { withoutNoise } from "./decimal.ts";
import { TIME_PARTS } from "./time.ts";
import { kindOf, nameOf, Unevaluable } from "./values.ts";

/** What one evaluation may spend. A step is about one operator applied once. */
export const MAX_STEPS = 250_000;
const CHARACTERS_PER_STEP = 64;
const ITEMS_PER_STEP = 8;

// Evaluation is synchronous and never nests, so one meter serves every condition.
let steps = 0;

export function resetMeter(): void {
  steps = 0;
}

function charge(cost: number): void {
  steps += cost;
  if (steps > MAX_STEPS) throw new Unevaluable("the data is too large for it to go through");
}

export const environment = new Environment({
  homogeneousAggregateLiterals: false,
  limits: { maxAstNodes: 10_000, maxListElements: 5000 },
});

function helper<Args extends unknown[]>(signature: string, run: (...args: Args) => unknown): void {
  environment.registerFunction(signature, run, { async: false });
}

function fail(message: string): never {
  throw new Unevaluable(message);
}

function mismatch(left: unknown, right: unknown): never {
  return fail(`it compares ${nameOf(kindOf(left))} with ${nameOf(kindOf(right))}`);
}

function same(left: unknown, right: unknown): boolean {
  const kind = kindOf(left);
  if (kind !== kindOf(right)) mismatch(left, right);
  charge(1 / ITEMS_PER_STEP);
  const inner = (a: unknown, b: unknown): boolean =>
    a === null || b === null ? a === b : same(a, b);
  if (Array.isArray(left) && Array.isArray(right)) {
    return left.length === right.length && left.every((item, i) => inner(item, right[i]));
  }
  if (left instanceof Map && right instanceof Map) {
    if (left.size !== right.size) return false;
    for (const [key, item] of left)
      if (!right.has(key) || !inner(item, right.get(key))) return false;
    return true;
  }
  // biome-ignore lint/suspicious/noDoubleEquals: compares a bigint with a number exactly
  return kind === "number" ? left == right : left?.valueOf() === right?.valueOf();
}

helper("_same(dyn, dyn): bool", same);

helper("_among(dyn, dyn): bool", (value: unknown, container: unknown) => {
  if (container instanceof Map) return container.has(keyOf(value));
  if (!Array.isArray(container)) fail(`it looks inside ${nameOf(kindOf(container))}`);
  charge(container.length / ITEMS_PER_STEP);
  if (container.includes(value)) return true;
  const kind = kindOf(value);
  const comparable = container.filter((item) => kindOf(item) === kind);
  if (kind !== "string" && comparable.some((item) => same(value, item))) return true;
  const odd = container.find((item) => item !== null && kindOf(item) !== kind);
  return odd === undefined ? false : mismatch(value, odd);
});

function keyOf(key: unknown): string {
  return typeof key === "string" ? key : fail(`it uses ${nameOf(kindOf(key))} as a field's name`);
}

helper("_at(dyn, dyn): dyn", (container: unknown, key: unknown) => {
  let found: unknown;
  if (container instanceof Map) found = container.get(keyOf(key));
  else if (Array.isArray(container) && kindOf(key) === "number") found = container[Number(key)];
  return found === undefined ? fail("a field or item that it reads is missing") : found;
});

helper("_has(dyn, string): bool", (container: unknown, key: string) =>
  container instanceof Map
    ? container.has(key)
    : fail(`it looks inside ${nameOf(kindOf(container))}`),
);

helper(
  "_map(list, list): dyn",
  (keys: string[], values: unknown[]) => new Map(keys.map((key, i) => [key, values[i]])),
);

// A loop pays for all its rounds before the first, since an error in one round does not end it.
helper("_loop(dyn, int): dyn", (range: unknown, bodySize: bigint) => {
  if (!(range instanceof Map) && !Array.isArray(range)) {
    fail(`it loops over ${nameOf(kindOf(range))}`);
  }
  charge((range instanceof Map ? range.size : range.length) * Number(bodySize));
  return range;
});

helper("_weigh(dyn): dyn", (value: unknown) => {
  if (typeof value === "string") charge(value.length / CHARACTERS_PER_STEP);
  else if (Array.isArray(value)) charge(value.length / ITEMS_PER_STEP);
  return value;
});

// NaN is neither above nor below a limit, so it would pass any deny rule.
function finite(value: unknown): unknown {
  return kindOf(value) === "number" ? value : fail("a result is not a finite number");
}

helper("_finite(dyn): dyn", finite);

// Between two fields, "9" > "10". Text is ordered only when the condition shows that it means text.
helper("_ordered(dyn): dyn", (value: unknown) =>
  typeof value === "string" || (typeof value === "number" && !Number.isFinite(value))
    ? fail("it orders text. Convert both sides with double(), timestamp() or string()")
    : value,
);

function numberFrom(value: unknown, form: RegExp): string | number | bigint {
  const isNumber = typeof value === "string" ? form.test(value) : kindOf(value) === "number";
  return isNumber ? (value as string | number | bigint) : fail("a value is not a number");
}

helper("_double(dyn): double", (value: unknown) =>
  finite(Number(numberFrom(value, /^[+-]?\d{1,400}(\.\d{1,400})?([eE][+-]?\d{1,4})?$/))),
);

helper("_int(dyn): int", (value: unknown) => {
  const number = numberFrom(value, /^[+-]?\d{1,19}$/);
  const whole = BigInt(typeof number === "number" ? Math.trunc(number) : number);
  return BigInt.asIntN(64, whole) === whole ? whole : fail("a number is too large for an int");
});

const RFC_3339 = /^(\d{4}-\d\d-\d\d)T([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)$/;

helper("_timestamp(dyn): google.protobuf.Timestamp", (value: unknown) => {
  if (value instanceof Date) return value;
  const day = typeof value === "string" ? RFC_3339.exec(value)?.[1] : undefined;
  const time = new Date(day ? String(value) : Number.NaN);
  // Date would roll 30 February over into March.
  const isReal =
    day && !Number.isNaN(time.getTime()) && new Date(day).toISOString().startsWith(day);
  return isReal ? time : fail('a value is not a timestamp such as "2030-01-31T09:00:00Z"');
});

for (const [name, part] of Object.entries(TIME_PARTS)) {
  helper(`_${name}(google.protobuf.Timestamp, string): int`, (time: Date, zone: string) =>
    BigInt(part(new Date(time.getTime() + zoneOffset(time.getTime(), zone)))),
  );
}

helper("_toolNames(dyn): dyn", function toolNames(names: unknown): unknown {
  charge(1);
  if (typeof names === "string") return ruleName(names);
  return names instanceof Map || Array.isArray(names)
    ? [...(names instanceof Map ? names.keys() : names)].map(toolNames)
    : mismatch("", names);
});

// The evaluator's own would fold the Kelvin sign into "k".
helper("_lowerAscii(string): string", (text: string) =>
  text.replace(/[A-Z]+/g, (s) => s.toLowerCase()),
);
helper("_upperAscii(string): string", (text: string) =>
  text.replace(/[a-z]+/g, (s) => s.toUpperCase()),
);

helper("_contains(string, string): bool", (text: string, part: string) => {
  // A search can slow to the product of the lengths once the part outgrows the engine's tables.
  charge((text.length / 256) * Math.max(1, part.length / 64));
  return text.includes(part);
});

helper("_join(dyn, string): string", (items: unknown, separator: string) => {
  if (!Array.isArray(items)) return fail(`it joins ${nameOf(kindOf(items))}`);
  for (const item of items) {
    if (typeof item !== "string") fail(`it joins ${nameOf(kindOf(item))}`);
    charge((item.length + separator.length + 1) / CHARACTERS_PER_STEP);
  }
  return items.join(separator);
});

const patterns = new Map<string, RE2JS>();

/** Patterns are literals of a policy, so the cache is as small as the policy. Throws for a bad one. */
export function compilePattern(source: string): RE2JS {
  const pattern = patterns.get(source) ?? RE2JS.compile(source);
  patterns.set(source, pattern);
  return pattern;
}

helper("_matches(string, string): bool", (text: string, source: string) => {
  const pattern = compilePattern(source);
  charge((text.length * Math.max(pattern.programSize(), 16)) / 128);
  return pattern.test(text);
});

// 500, 500.0 and a JSON 500 are one number to the people who write policies.
const ARITHMETIC = {
  "+": (left, right) => left + right,
  "-": (left, right) => left - right,
  "*": (left, right) => left * right,
  "/": (left, right) => left / right,
  "%": (left, right) => finite(left % right) as number,
} satisfies Record<string, (left: number, right: number) => number>;
for (const [operator, apply] of Object.entries(ARITHMETIC)) {
  const mixed = (left: unknown, right: unknown): unknown => apply(Number(left), Number(right));
  environment.registerOperator(`double ${operator} int: double`, mixed);
  environment.registerOperator(`int ${operator} double: double`, mixed);
  if (operator === "%") environment.registerOperator("double % double: double", mixed);
}
environment.registerOperator("double == int", same);

// In an amount, 0.1 * 3 must be 0.3: the gate sums the decimal that a number prints as.
helper(
  "_decimal(string, dyn, dyn): dyn",
  (operator: keyof typeof ARITHMETIC, left: number, right: number) => {
    const apply = ARITHMETIC[operator];
    // Two CEL integers stay one, and the same operators serve them.
    if (typeof left === "bigint" && typeof right === "bigint") return apply(left, right);
    const [a, b] = [Number(finite(left)), Number(finite(right))];
    return finite(withoutNoise(apply(a, b), operator, a, b));
  },
);
