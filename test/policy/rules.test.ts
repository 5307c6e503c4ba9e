import fc from "fast-check";
import { guard, policy } from "toolwarden";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { failureOf } from "../support/gate.ts";

const of = (...rules) =>
  policy({ version: 1, rules: rules.map((rule, i) => ({ id: `r${i}`, ...rule })) });
const principal = { id: "u1", roles: ["teller"] };

/** True, false or "error": an error grants nothing in an allow rule, and denies in a deny rule. */
function answer(when, args) {
  const call = { tool: "t", args, principal };
  const allows = of({ allow: "t", when }).check(call).effect === "allow";
  const denies = of({ allow: "t" }, { deny: "t", when }).check(call).effect === "deny";
  if (allows) expect(denies).toBe(true);
  return denies && !allows ? "error" : allows;
}

describe("rules", () => {
  it.each([false, true])("follow a test's fake clock (fake timers: %s)", (hasTimers) => {
    onTestFinished(() => void vi.useRealTimers());
    if (hasTimers) vi.useFakeTimers();
    vi.setSystemTime("2031-05-05T10:00:00Z");
    const when =
      'now.getFullYear() == 2031 && args.due < now + duration("1h") && now > timestamp("2031-05-05T09:00:00Z")';
    expect(answer(when, { due: new Date() })).toBe(true);
  });

  it("give the same effect in any order, and deny beats allow", () => {
    const rules = [
      { allow: "*" },
      { allow: "t", when: "args.n > 1" },
      { deny: "t", when: "args.n > 5" },
      { deny: "other" },
    ];
    const order = fc.shuffledSubarray(rules, { minLength: rules.length });
    fc.assert(
      fc.property(order, fc.nat(10), (shuffled, n) => {
        expect(of(...shuffled).check({ tool: "t", args: { n } }).effect).toBe(
          n > 5 ? "deny" : "allow",
        );
      }),
      { seed: 1 },
    );
  });

  it("name the rule in a denial, or say that none allowed the call", () => {
    const { check, digest } = of(
      { allow: "a", when: "args.n < 5" },
      { deny: "b", reason: "Closed" },
    );
    expect(check({ tool: "b", args: {} })).toEqual({
      effect: "deny",
      reason: 'Closed (rule "r1")',
      rules: ["r1"],
      policy: digest,
    });
    expect(check({ tool: "c", args: {} }).reason).toBe("No rule allows this call");
    expect(check({ tool: "a", args: { n: "3" } }).reason).toBe(
      'No rule allows this call; rule "r0" cannot be evaluated: args.n is a string, not a number',
    );
  });

  it.each(["pay-out", "pay_out", "pay.out", "urn:asap:cap:pay.out"])(
    "know %s by one name",
    (tool) => {
      for (const rule of [
        { deny: "pay-out" },
        { deny: "pay.*" },
        { deny: "Pay--Out" },
        { deny: "ｐａｙ-ｏｕｔ" },
        { deny: "*", when: 'tool in ["pay-out"]' },
        { deny: "*", when: 'tool == "pay-out"' },
        { deny: "*", when: 'tool.startsWith("pay-")' },
      ]) {
        expect(of({ allow: "*" }, rule).check({ tool, args: {} }).effect).toBe("deny");
        expect(of({ allow: "*" }, rule).check({ tool: "payout", args: {} }).effect).toBe("allow");
      }
    },
  );

  it("grant no more than they name", () => {
    const { check } = of({ allow: ["mcp__github__*", "transfer"] });
    const tools = ["mcp__github__read", "mcp__github_admin__delete", "_transfer", "Transfer"];
    expect(tools.map((tool) => check({ tool, args: {} }).effect)).toEqual([
      "allow",
      "deny",
      "deny",
      "deny",
    ]);
    expect(() => of({ allow: "urn:asap:cap:*" })).toThrow(/would match every tool/);
    expect(() => of({ allow: "t", when: undefined })).toThrow(/"when" is missing/);
    expect(() => of({ deny: "*", when: 'tool.matches("pay-out")' })).toThrow(/use tool only with/);
  });

  it("keep handoffs apart from tools with a like name", () => {
    const { check } = of({ allow: "handoff:*" });
    expect(check({ tool: "handoff:Billing Agent", args: {} }).effect).toBe("allow");
    expect(check({ tool: "handoff_billing", args: {} }).effect).toBe("deny");
  });
});

describe("conditions", () => {
  it.each([
    [
      "args.n == 500 && args.n == 500.0 && args.n in [1, 500] && args.n * 2 == 1000",
      { n: 500 },
      true,
    ],
    [
      "args.n % 2 == 1 && args.n / 2 == 2.5 && args.n - (3 - 2) == 4 && 7 / 2 == 3",
      { n: 5n },
      true,
    ],
    ["args.n > 9007199254740992", { n: 9007199254740993n }, true],
    ["args.n > 5", {}, "error"],
    ["args.n > 5", { n: null }, "error"],
    ["args.n > 5", { n: Number.NaN }, "error"],
    ["args.n == 5", { n: "5" }, "error"],
    ["args.n != 5", { n: "5" }, "error"],
    ['args.to == "x"', { to: ["x"] }, "error"],
    ['args.to in ["x", "y"]', { to: ["x"] }, "error"],
    ['"x" in args.to', { to: [["x"]] }, "error"],
    ['"x" in args.to', { to: "x" }, "error"],
    ['"x" in args.to', { to: { x: 1 } }, true],
    ["args.a == args.b", { a: 1, b: "1" }, "error"],
    ["args.a == args.b", { a: [{ x: 1 }], b: [{ x: 1 }] }, true],
    ["args.a < args.b", { a: "10", b: "9" }, "error"],
    ['args.items.exists(i, i.to == "x")', { items: [{ to: ["x"] }] }, "error"],
    ["args.items.all(i, i.n > 1 && !has(i.m))", { items: [{ n: 2, constructor: 1 }] }, true],
    ["args.items[args.i] == args.items[0]", { items: ["a", "b"], i: 1 }, false],
    ["args.n == null", { n: null }, true],
    ["args.n == null", { n: 1 }, false],
    ['args.s in [null, ""]', { s: "a" }, false],
    ["tenant == null && principal != null", {}, true],
    ["args.tenant == tenant", { tenant: null }, "error"],
    ["(args.a + args.a) - (args.a + args.a) > 100", { a: 1e308 }, "error"],
    [
      'args.at.getHours("Asia/Tokyo") == 2 && args.at.getHours("-01:30") == 16 && args.at.getDayOfYear() == 71',
      { at: new Date("2027-03-13T17:30Z") },
      true,
    ],
    ["args.gone > 1 || args.n == 1", { n: 1 }, true],
    ["args.gone > 1 && args.n == 2", { n: 1 }, false],
    ["args.gone > 1 || args.n == 2", { n: 1 }, "error"],
    ["has(args.toString)", {}, false],
    ["args.flag", { flag: "true" }, "error"],
    ["double(args.s) > 500", { s: "NaN" }, "error"],
    ["int(args.s) == 0", { s: "" }, "error"],
    ["args.a / args.b > 1", { a: 0, b: 0 }, "error"],
    ['args.s.lowerAscii() == "k"', { s: "\u212a" }, false],
    ['args.s.matches("(?i)^[[:alpha:]]+\\\\z")', { s: "Abc" }, true],
    ['args.s.matches("^(a+)+$")', { s: `${"a".repeat(50_000)}!` }, false],
    ['timestamp(args.s) < now - duration("1h")', { s: "2020-01-01T00:00:00Z" }, true],
    ["timestamp(args.s) < now", { s: "2020-02-30T00:00:00Z" }, "error"],
    [
      "args.l.all(a, args.l.all(b, args.l.all(c, a + b + c > 0)))",
      { l: Array(1000).fill(1) },
      "error",
    ],
    [
      "args.l.exists(i, args.s.contains(i))",
      { l: Array(5000).fill("b"), s: "a".repeat(1e6) },
      "error",
    ],
  ])("%s (%#)", (when, args, expected) => {
    expect(answer(when, args)).toBe(expected);
  });

  it("never quote a value when they fail", () => {
    const { reason } = of({ deny: "t", when: "args.m[args.key] > int(args.key)" }).check({
      tool: "t",
      args: { m: {}, key: "hunter2" },
    });
    expect(reason).toMatch(/cannot be evaluated/);
    expect(reason).not.toContain("hunter2");
  });
});

describe("a tool's schema", () => {
  const schema = z.object({
    amount: z.int(),
    currency: z.enum(["USD", "EUR"]).nullable(),
    items: z.array(z.object({ sku: z.string() })),
    payee: z.union([z.object({ iban: z.string() }), z.object({ card: z.string() })]),
    tags: z.record(z.string(), z.string()),
  });
  const bind = (rule) => () => guard([of(rule)]).wrap(() => {}, { tool: "pay", schema });

  it.each([
    [
      "args.amout > 5",
      /rule "r0": for the tool "pay", there is no field args.amout. The fields there are amount,/,
    ],
    ["has(args.amout)", /no field args.amout/],
    ['args["amout"] > 5', /no field args.amout/],
    ['args.items.exists(i, i.skew == "a")', /no field args.items\[0\].skew/],
    ['args.payee.bic == "a"', /no field args.payee.bic/],
    ['args.amount == "5"', /args.amount is a number, but it is used as a string/],
    ['args.currency in ["USD", "USDD"]', /never "USDD"/],
  ])("refuses %s at wrap", (when, message) => {
    expect(bind({ deny: "pay", when })).toThrow(message);
  });

  it("accepts what it does have, and has() in a rule for several tools", () => {
    expect(
      bind({
        deny: "pay",
        when: 'args.payee.card == args.tags.any || args.items[0].sku == "a" || args.currency == null',
      }),
    ).not.toThrow();
    expect(bind({ deny: "*", when: "has(args.other) && args.other > 1" })).not.toThrow();
    expect(bind({ deny: "*", when: "args.other > 1" })).toThrow(/Narrow the rule/);
  });

  it("may come from the policy, and is then enforced", async () => {
    const tools = { pay: { type: "object", properties: { amount: { type: "integer" } } } };
    expect(() =>
      policy({ version: 1, tools, rules: [{ id: "a", allow: "pay", when: "args.amout < 1" }] }),
    ).toThrow(/no field/);
    expect(() => policy({ version: 1, tools: { pay: { maximun: 5 } }, rules: [] })).toThrow(
      /maximun/,
    );
    const pay = guard([policy({ version: 1, tools, rules: [{ id: "a", allow: "pay" }] })]).wrap(
      () => {},
      { tool: "pay" },
    );
    expect((await failureOf(pay({ amount: 1.5 }))).failure).toBe("arguments");
  });
});
