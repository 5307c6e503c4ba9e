import fc from "fast-check";
import { policy } from "toolwarden";
import { expect, it } from "vitest";

const principal = { id: "teller-1", ceiling: 50 };
const of = (...limits) =>
  policy({
    version: 1,
    rules: [
      { id: "all", allow: "*" },
      { id: "asks", ask: "*", when: "has(args.ask)" },
    ],
    limits: limits.map((own, i) => ({ id: `l${i}`, tools: "pay", max: 9, window: "1h", ...own })),
  });
const check = (limit, args) => of(limit).check({ tool: "pay", args, principal });

it.each([
  [{ n: 2.5 }, "allow"],
  [{ n: 2.5, ask: true }, "ask"],
])("charges every limit that applies to %j", (args, effect) => {
  const window = { calendar: "day", zone: "Europe/Berlin" };
  const verdict = of(
    {},
    { sum: "args.n", max: "principal.ceiling", per: "principal.id", window },
    { when: "args.n > 3", sum: "args.absent" },
    { tools: "other" },
  ).check({ tool: "PAY_", args, principal });
  expect(verdict.effect).toBe(effect);
  expect(verdict.charges).toStrictEqual([
    { id: "l0", max: 9, window: "1h", amount: 1 },
    { id: "l1", max: 50, window, key: "teller-1", amount: 2.5 },
  ]);
});

it.each([
  [{ sum: "args.n" }, -77, '"sum", the amount is below zero'],
  [{ sum: "args.n" }, undefined, '"sum", args.n is missing'],
  [{ sum: "args.n" }, "77", '"sum", args.n is a string, not a number'],
  [{ sum: "args.n" }, Number.NaN, '"sum", args.n is another kind of value, not a number'],
  [{ sum: "1 / args.n" }, 0, '"sum", a result is not a finite number'],
  [{ sum: "args.n[0 + 0] * 2" }, ["77"], '"sum", a result is not a finite number'],
  [{ when: "args.n > 1" }, null, '"when", args.n is null, not a number'],
  [{ max: "args.n" }, -77, '"max", the amount is below zero'],
  [{ per: "args.n" }, ["77"], '"per", it gives a list, not a string or a number'],
  [{ per: "args.n" }, null, '"per", it gives null, not a string or a number'],
  [{ per: ["args.n", "session"] }, 77, '"per", session is missing'],
])("denies under %j when n is %j", (limit, n, cause) => {
  expect(check(limit, { n, ask: true })).toEqual({
    effect: "deny",
    rules: ["l0"],
    reason: `limit "l0" cannot be evaluated: in ${cause}`,
    policy: expect.any(String),
  });
});

it("keeps one total for a key however it is typed, and keeps the parts of a key apart", () => {
  const key = (per, a, b) => check({ per }, { a, b }).charges[0].key;
  const sevens = [key("args.a", 7), key("args.a", "7"), key("7.0"), key("7"), key(["args.a"], 7n)];
  expect(new Set(sevens)).toEqual(new Set(["7"]));
  const both = ["args.a", "args.b"];
  expect(key(both, 7, "x")).toBe(key(both, "7", "x"));
  expect(key(both, "a,b", "c")).not.toBe(key(both, "a", "b,c"));
});

it.each([
  ["args.a * 3", 0.1, 0, 0.3],
  ["args.a + args.b", 0.1, 0.2, 0.3],
  ["args.a - args.b", 1000.1, 1000, 0.1],
  ["args.a - args.b - 0.2", 0.3, 0.1, 0],
  ["args.a / 3", 0.3, 0, 0.1],
  ["args.a * args.b", 1e-8, 3, 3e-8],
  ["args.b > 0 ? double(args.a) * 100 : 0", "1.1", 1, 110],
  ["args.a", 0.1 + 0.2, 0, 0.30000000000000004],
  ["args.a", 2n ** 70n, 0, 2n ** 70n],
  ["size(args.a) / 2", [1, 2, 3], 0, 1n],
])("sums %s of %s and %s as %s", (sum, a, b, amount) => {
  expect(check({ sum }, { a, b }).charges[0].amount).toBe(amount);
});

it("computes amounts as whole cents would", () => {
  const guard = of({ sum: "args.price * args.count + args.fee - args.fee * 0.5" });
  fc.assert(
    fc.property(fc.nat(1e9), fc.nat(1000), fc.nat(1e9), (price, count, fee) => {
      const args = { price: price / 100, count, fee: fee / 100 };
      const { amount } = guard.check({ tool: "pay", args }).charges[0];
      expect(amount).toBe((price * count * 10 + fee * 5) / 1000);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

it("lists the limits that can be told from part of a call", () => {
  const guard = of(
    { sum: "args.n" },
    { per: "principal.id", max: "principal.ceiling" },
    { per: "args.to" },
    { tools: "other" },
  );
  const ids = (call) => guard.limits(call, 0).map(({ id }) => id);
  expect(ids({})).toEqual(["l0", "l3"]);
  expect(ids({ tool: "Pay", args: { to: "a" } })).toEqual(["l0", "l2"]);
  expect(guard.limits({ tool: "pay", principal }, 0)).toEqual([
    { id: "l0", max: 9, window: "1h" },
    { id: "l1", key: "teller-1", max: 50, window: "1h" },
  ]);
});

it.each([
  [{ sum: "args.amout" }, /no field args.amout/],
  [{ sum: "args.to" }, /args.to is a list, but it is used as a number/],
  [{ per: "args.to" }, /args.to is a list, but it is used as a string or a number/],
])("checks %j against the tool's schema", (limit, message) => {
  const schema = { type: "object", properties: { to: { type: "array" } } };
  expect(() => of(limit).bind({ name: "pay", schema })).toThrow(message);
});
