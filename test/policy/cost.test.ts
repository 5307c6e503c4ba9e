import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { policy } from "toolwarden";
import { describe, expect, it } from "vitest";

const many = (length, item) => Array(length).fill(item);

function judge(when, args, count = 1) {
  const rules = many(count, 0).map((_, i) => ({ id: `r${i}`, deny: "t", when }));
  const guard = policy({ version: 1, rules: [...rules, { id: "rest", allow: "t" }] });
  return guard.check({ tool: "t", args });
}

const s = "a".repeat(6_000_000);

describe("a condition's cost", () => {
  it.each([
    ["args.l.exists(x, args.l.exists(y, x + y == 1))", { l: many(1000, 2) }],
    ["args.l.exists(x, x > 1)", { l: many(20_000, "an error each") }],
    ['args.l.exists(x, now.getHours("Asia/Tokyo") == 99)', { l: many(20_000, 1) }],
    ["args.l.exists(x, !(x in args.l))", { l: many(200, "a".repeat(8000)) }],
    [`["ab"]${".map(a, a + a)".repeat(40)}.size() == 0`, {}],
    [`["ab"]${".map(a, [a, a])".repeat(40)}.exists(a, a != a)`, {}],
    ["size(args.s) + size(args.s) + size(args.s) == 0", { s }],
    ["args.s != args.s || args.s != args.s || args.s != args.s", { s }],
    ['(args.s + args.s + args.s).startsWith("b")', { s }],
    ['args.s.split("").size() == 0', { s }],
    ['args.s.split("a").size() == 0', { s }],
    ['args.s.lowerAscii().upperAscii().lowerAscii() == ""', { s }],
    ['args.s.trim() == ""', { s: `a${" ".repeat(4e6)}` }],
    [`args.s.indexOf("${"a".repeat(2000)}b") > 0`, { s }],
    ["args.k in args.o", { k: s, o: { a: 1, b: 1, c: 1 } }],
    ["tool in args.l", { l: [s] }],
    ["size(args.l + args.l + args.l + args.l) == 0", { l: many(500_000, 0) }],
    ["size(args.l) == 0", { l: many(600_000, {}) }],
  ])("is refused past the bound: case %#", (when, args) => {
    expect(judge(when, args)).toMatchObject({
      effect: "deny",
      reason: expect.stringContaining("the data is too large"),
    });
  });

  it("is shared by the rules on one call", () => {
    expect(judge("args.s != args.s", { s }, 3).effect).toBe("allow");
    expect(judge("args.s != args.s", { s }, 30).reason).toContain("too large for all the rules");
  });

  it("leaves nothing behind for each new nesting of lists and objects", () => {
    const rules = [{ id: "a", allow: "t", when: "size(args.a + args.b) == 2" }];
    const { check } = policy({ version: 1, rules });
    setFlagsFromString("--expose-gc");
    const collect = runInNewContext("gc");
    const heapAfter = (calls) => {
      for (let n = 0; n < calls; n++) {
        const shape = [...n.toString(2).padStart(12, "0").padEnd(80, "0")];
        const a = [shape.reduce((inner, bit) => (bit === "1" ? { inner } : [inner]), 1)];
        expect(check({ tool: "t", args: { a, b: a } }).effect).toBe("allow");
      }
      collect();
      return process.memoryUsage().heapUsed;
    };
    const before = heapAfter(1);
    expect(heapAfter(1000) - before).toBeLessThan(3_000_000);
  });

  it("stays small where many rules only glance at a large argument", () => {
    const when = 'size(args.l) == 0 || args.s.startsWith("b") || args.s == "b"';
    expect(judge(when, { s, l: many(100_000, { a: 1 }) }, 100).effect).toBe("allow");
  });
});
