// Generated conditions over generated data, through our policy and through an independent CEL.
// For a longer run: CEL_CASES=50000 CEL_SEED=2 npx vitest run --project unit differential
import {
  CelScalar,
  celEnv,
  celFunc,
  celMap,
  celMethod,
  isCelError,
  parse,
  plan,
} from "@bufbuild/cel";
import { strings } from "@bufbuild/cel/ext";
import fc from "fast-check";
import { PolicyError, policy } from "toolwarden";
import { expect, it, onTestFinished, vi } from "vitest";
import { FUNCTIONS, LOOPS, METHODS } from "../../src/policy/cel/functions.ts";
import { CALLS, conditions, NOW } from "./generated.ts";

const CASES = Number(process.env.CEL_CASES ?? 1000);
const SEED = Number(process.env.CEL_SEED ?? 1);
const { BOOL, DOUBLE, INT, STRING } = CelScalar;

// The one way in which we are more lenient: 500 and 500.0 mix. The reference gains these overloads
// and no others, so each is a case where plain CEL has only "no such overload" to say.
const ARITHMETIC = {
  "_+_": (a, b) => a + b,
  "_-_": (a, b) => a - b,
  "_*_": (a, b) => a * b,
  "_/_": (a, b) => a / b,
  "_%_": (a, b) => a % b,
};
const MIXED = [
  [INT, DOUBLE],
  [DOUBLE, INT],
];
const mixing = [
  ...Object.entries(ARITHMETIC).flatMap(([name, apply]) =>
    MIXED.map((types) => celFunc(name, types, DOUBLE, (a, b) => apply(Number(a), Number(b)))),
  ),
  celFunc("_%_", [DOUBLE, DOUBLE], DOUBLE, ARITHMETIC["_%_"]),
  // BigInt() throws for a fraction.
  ...[[DOUBLE], [DOUBLE, DOUBLE], ...MIXED].map((types) =>
    celMethod("substring", STRING, types, STRING, function (...ends) {
      const text = reference(`text.substring(${ends.map(BigInt)})`, { text: this });
      if (isCelError(text)) throw text;
      return text;
    }),
  ),
];

// CEL puts ints and doubles on one number line. The reference does for ==, but rounds an int past
// 2^53 before it orders it.
const ORDER = {
  "_<_": (a, b) => a < b,
  "_<=_": (a, b) => a <= b,
  "_>_": (a, b) => a > b,
  "_>=_": (a, b) => a >= b,
};
const exact = Object.entries(ORDER).flatMap(([name, test]) =>
  MIXED.map((types) => celFunc(name, types, BOOL, test)),
);

const env = celEnv({ funcs: [...strings, ...mixing, ...exact] });
const reference = (source, variables) => plan(env, parse(source))(variables);

/** Faults of the reference, each against the CEL specification. */
function mendReference() {
  // It takes a key whose value is null for absent.
  vi.spyOn(Object.getPrototypeOf(celMap(new Map())), "has").mockImplementation(function (key) {
    return this.get(key) !== undefined;
  });
  // It rounds 59.9999 seconds up before it reads the clock's fields.
  vi.spyOn(Math, "round").mockImplementation(Math.floor);
  // Where Intl calls the first hour of a day 24, it moves on a day.
  const { formatToParts } = Intl.DateTimeFormat.prototype;
  vi.spyOn(Intl.DateTimeFormat.prototype, "formatToParts").mockImplementation(function (time) {
    const parts = formatToParts.call(this, time);
    return parts.map((part) =>
      part.type === "hour" ? { ...part, value: `${part.value % 24}` } : part,
    );
  });
}

function toCel(value) {
  if (Array.isArray(value)) return value.map(toCel);
  if (typeof value !== "object" || value === null) return value;
  return new Map(Object.entries(value).map(([key, item]) => [key, toCel(item)]));
}

function load(when) {
  const rules = [
    { id: "allow", allow: "pay", when },
    { id: "deny", deny: "pay", when },
    { id: "ask", ask: "pay", when },
  ];
  try {
    return rules.map((rule) =>
      policy({ version: 1, rules: rule.allow ? [rule] : [rule, { id: "rest", allow: "pay" }] }),
    );
  } catch (error) {
    if (error instanceof PolicyError) return undefined;
    throw error;
  }
}

/** Edges that a short run would seldom reach. */
const RARE = [
  "args.missing + null != 1",
  "-(-9223372036854775808) > 0",
  "int(-9223372036854775808.0) < 0",
  '"ab".substring(0.5) == "ab"',
  '"\\u0085a\\ufeff".trim() == "a\\ufeff"',
  'timestamp("2030-03-31T01:30:15.250000001Z") > now',
  'now + duration("1ns") == now',
  'timestamp("9999-12-31T23:59:59Z") + duration("1s") > now',
  'timestamp("1880-06-01T12:00:00Z").getSeconds("America/St_Johns") == 0',
];

/** What the condition does as an allow, a deny and an ask rule. */
const ANSWERS = { "allow deny ask": true, "deny allow allow": false, "deny deny deny": "error" };

it("gives another CEL's answer or none, and so never allows what that would deny", {
  timeout: CASES * 60,
}, () => {
  // The evaluator would not know a fake Date class.
  vi.spyOn(Date, "now").mockReturnValue(Date.parse(NOW));
  mendReference();
  onTestFinished(() => vi.restoreAllMocks());
  const now = reference(`timestamp("${NOW}")`);
  const calls = fc.sample(CALLS, { seed: SEED, numRuns: 499 });
  const seen = { true: 0, false: 0, error: 0, stricter: 0, refused: 0 };
  const answered = new Set();
  const divergences = [];
  let turn = 0;

  for (const when of [...RARE, ...conditions(SEED, CASES)]) {
    const guards = load(when);
    if (!guards) seen.refused++;
    const theirs = guards && plan(env, parse(when));
    for (let i = 0; guards && i < 6; i++) {
      const call = calls[turn++ % calls.length];
      const effects = guards.map((guard) => guard.check(call).effect).join(" ");
      const ours = ANSWERS[effects];
      const result = theirs({ ...Object.fromEntries(toCel(call)), now });
      // One more fault: an index such as [0.1] aborts it, even where && or || would absorb an error.
      if (ours !== "error" && /unsupported input undefined/.test(result?.message)) continue;
      const expected = typeof result === "boolean" ? result : "error";
      if (ours === expected) seen[ours]++;
      else if (ours === "error") seen.stricter++;
      else divergences.push({ when, args: call.args, effects, reference: String(result) });
      if (typeof ours === "boolean")
        for (const [name] of when.matchAll(/\w+(?=\()/g)) answered.add(name);
    }
  }

  expect(divergences.sort((a, b) => a.when.length - b.when.length).slice(0, 5)).toEqual([]);
  expect(seen.true / turn).toBeGreaterThan(0.15);
  expect(seen.false / turn).toBeGreaterThan(0.2);
  expect(seen.error / turn).toBeGreaterThan(0.15);
  expect(seen.stricter / turn).toBeLessThan(0.12);
  expect(seen.refused / CASES).toBeLessThan(0.05);
  const supported = ["has", ...FUNCTIONS.keys(), ...METHODS.keys(), ...LOOPS.keys()];
  expect(supported.filter((name) => !answered.has(name))).toEqual([]);
});
