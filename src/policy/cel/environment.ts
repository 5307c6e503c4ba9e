// The evaluator, with the helpers that a lowered condition calls where plain CEL is too lenient.
import { Environment } from "@marcbachmann/cel-js";
import { zoneOffset } from "../../gate/time.ts";
import { ruleName } from "../../gate/tool-name.ts";
import { withoutNoise } from "./decimal.ts";
import { CHARACTERS_PER_STEP, charge, ITEMS_PER_STEP } from "./meter.ts";
import { addTimes, isTime, nanosOf, timestampAt } from "./nanos.ts";
import { TEXT_HELPERS } from "./text.ts";
import { TIME_PARTS } from "./time.ts";
import { fail, kindOf, nameOf, Timestamp } from "./values.ts";

export const environment = new Environment({
  homogeneousAggregateLiterals: false,
  limits: { maxAstNodes: 10_000, maxListElements: 5000 },
});

/** By name, the helpers that take values of any kind. */
export const untypedHelpers = new Map<string, (...args: never[]) => unknown>();

function helper<Args extends unknown[]>(signature: string, run: (...args: Args) => unknown): void {
  environment.registerFunction(signature, run, { async: false });
  const [, name] = /^(\w+)\(dyn(, dyn)*\)/.exec(signature) ?? [];
  if (name) untypedHelpers.set(name, run as never);
}

function mismatch(left: unknown, right: unknown): never {
  return fail(`it compares ${nameOf(kindOf(left))} with ${nameOf(kindOf(right))}`);
}

function same(left: unknown, right: unknown): boolean {
  const kind = kindOf(left);
  if (kind !== kindOf(right)) mismatch(left, right);
  charge(typeof left === "string" ? weightOf(left) : 1);
  if (isTime(left) && isTime(right)) return nanosOf(left) === nanosOf(right);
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

function weightOf(value: unknown): number {
  if (typeof value === "string") return (value.length + 1) / CHARACTERS_PER_STEP;
  return Array.isArray(value) ? value.length / ITEMS_PER_STEP : 0;
}

helper("_same(dyn, dyn): bool", same);

helper("_among(dyn, dyn): bool", (value: unknown, container: unknown) => {
  if (container instanceof Map) return container.has(keyOf(value, container));
  if (!Array.isArray(container)) fail(`it looks inside ${nameOf(kindOf(container))}`);
  charge(container.length / ITEMS_PER_STEP);
  // Only texts of one length are compared character by character.
  if (typeof value === "string" && value.length > CHARACTERS_PER_STEP) {
    charge(container.filter((item) => item?.length === value.length).length * weightOf(value));
  }
  if (container.includes(value)) return true;
  const kind = kindOf(value);
  if (kind !== "string" && container.some((item) => kindOf(item) === kind && same(value, item)))
    return true;
  const odd = container.find((item) => item !== null && kindOf(item) !== kind);
  return odd === undefined ? false : mismatch(value, odd);
});

function keyOf(key: unknown, fields: Map<unknown, unknown>): string {
  // V8 hashes longer text by its length alone, so a look-up may compare it with every name.
  if (typeof key === "string" && key.length > 16_383) charge(fields.size * weightOf(key));
  return typeof key === "string" ? key : fail(`it uses ${nameOf(kindOf(key))} as a field's name`);
}

helper("_at(dyn, dyn): dyn", (container: unknown, key: unknown) => {
  let found: unknown;
  if (container instanceof Map) found = container.get(keyOf(key, container));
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
  charge(weightOf(value));
  return value;
});

helper("_weighText(dyn): dyn", (value: unknown) => {
  if (typeof value === "string") charge(weightOf(value));
  return value;
});

// NaN is neither above nor below a limit, so it would pass any deny rule.
function finite(value: unknown): unknown {
  return kindOf(value) === "number" ? value : fail("a result is not a finite number");
}

function int64(value: bigint): bigint {
  return BigInt.asIntN(64, value) === value ? value : fail("a number is too large for an int");
}

function inRange(value: unknown): unknown {
  return typeof value === "bigint" ? int64(value) : finite(value);
}

helper("_finite(dyn): dyn", inRange);

// Below, at or above zero, for two times or two values whose kind only the data shows.
helper("_order(dyn, dyn): int", (left: unknown, right: unknown) => {
  const kind = kindOf(left);
  // Between two fields, "9" > "10". Text is ordered only when the condition shows that it means text.
  if (kind === "string" || typeof right === "string") {
    fail("it orders text. Convert both sides with double(), timestamp() or string()");
  }
  if (kind !== kindOf(right)) mismatch(left, right);
  if (isTime(left) && isTime(right))
    return BigInt(Math.sign(Number(nanosOf(left) - nanosOf(right))));
  if (kind !== "number" && kind !== "bool") fail(`it orders ${nameOf(kind)}`);
  const [a, b] = [left, right] as [number, number];
  return BigInt(a > b) - BigInt(a < b);
});

// `+` and `-`, where the operands need not be numbers.
helper("_add(string, dyn, dyn): dyn", (operator: "+" | "-", left: unknown, right: unknown) => {
  charge(weightOf(left) + weightOf(right));
  let result: unknown;
  if (isTime(left) && isTime(right)) result = addTimes(operator, left, right);
  else if (kindOf(left) === "number" && kindOf(right) === "number") {
    const [a, b] = typeof left === typeof right ? [left, right] : [Number(left), Number(right)];
    result = inRange(ARITHMETIC[operator](a as number, b as number));
  } else if (operator === "+") {
    if (typeof left === "string" && typeof right === "string") result = left + right;
    else if (Array.isArray(left) && Array.isArray(right)) result = left.concat(right);
  }
  return (
    result ?? fail(`it uses ${operator} on ${nameOf(kindOf(left))} and ${nameOf(kindOf(right))}`)
  );
});

function numberFrom(value: unknown, form: RegExp): string | number | bigint {
  const isNumber = typeof value === "string" ? form.test(value) : kindOf(value) === "number";
  return isNumber ? (value as string | number | bigint) : fail("a value is not a number");
}

helper("_double(dyn): double", (value: unknown) =>
  finite(Number(numberFrom(value, /^[+-]?\d{1,400}(\.\d{1,400})?([eE][+-]?\d{1,4})?$/))),
);

helper("_int(dyn): int", (value: unknown) => {
  const number = numberFrom(value, /^[+-]?\d{1,19}$/);
  // As a double, this may be a lower number that was rounded.
  if (number === -(2 ** 63)) fail("a number is too large for an int");
  return int64(BigInt(typeof number === "number" ? Math.trunc(number) : number));
});

helper("_whole(dyn): int", (value: unknown) =>
  typeof value === "bigint" || Number.isInteger(value)
    ? BigInt(value as number)
    : fail("a position is not a whole number"),
);

const RFC_3339 = /^(\d{4}-\d\d-\d\d)T([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)$/;

helper("_timestamp(dyn): google.protobuf.Timestamp", (value: unknown) => {
  if (value instanceof Timestamp) return value;
  charge(10);
  const [, day, , fraction = ""] = (typeof value === "string" && RFC_3339.exec(value)) || [];
  const time = new Timestamp(day ? String(value) : Number.NaN);
  // Date would roll 30 February over into March.
  const isReal =
    day && !Number.isNaN(time.getTime()) && new Timestamp(day).toISOString().startsWith(day);
  if (!isReal) fail('a value is not a timestamp such as "2030-01-31T09:00:00Z"');
  return timestampAt(nanosOf(time) + BigInt(fraction.slice(4).padEnd(6, "0")));
});

for (const [name, part] of Object.entries(TIME_PARTS)) {
  helper(`_${name}(google.protobuf.Timestamp, string): int`, (time: Date, zone: string) => {
    charge(10);
    return BigInt(part(new Timestamp(time.getTime() + zoneOffset(time.getTime(), zone))));
  });
}

helper("_toolNames(dyn): dyn", function toolNames(names: unknown): unknown {
  charge(typeof names === "string" ? 1 + names.length / ITEMS_PER_STEP : 1);
  if (typeof names === "string") return ruleName(names);
  return names instanceof Map || Array.isArray(names)
    ? [...(names instanceof Map ? names.keys() : names)].map(toolNames)
    : mismatch("", names);
});

for (const [signature, run] of Object.entries(TEXT_HELPERS)) helper(signature, run);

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
