import { allow, guard } from "toolwarden";
import { describe, expect, it } from "vitest";
import { bank, DAY, fate, HOUR, iso, MINUTE, rules, START, teller } from "./approvals-fixtures.ts";

const summing = (max, more) => ({ limits: [{ sum: "args.amount", max, ...more }] });
const retryAt = async (b, amount) => (await b.refused({ amount })).decision.retryAt;

async function fates(b, amounts, context) {
  const all = [];
  for (const amount of amounts) all.push(await fate(b.pay({ amount }, context)));
  return all.join(" ");
}

describe("a sum", () => {
  it.each([
    [0.3, [0.1, 0.2, 1e-30, 0], "ran ran deny ran"],
    [1e21, [1e21, 1], "ran deny"],
    [10, [7, 4, 3n, 1], "ran deny ran deny"],
    [10, [-1, undefined, "1", null, 10], "deny deny deny deny ran"],
  ])("of up to %d is exact", async (max, amounts, expected) => {
    expect(await fates(bank(summing(max)), amounts)).toBe(expected);
  });

  it("says which limit refused and until when, and what is left", async () => {
    const b = bank(summing(0.3, { per: "principal.id" }));
    await b.pay({ amount: 0.1 });
    const { decision } = await b.refused({ amount: 0.25 });
    expect(decision.reason).toBe(`the limit "total" has no room for it until ${iso(START + HOUR)}`);
    expect(decision.receipt.verdicts.at(-1)).toMatchObject({ guard: "limits", rules: ["total"] });
    expect(await retryAt(b, 0.31)).toBeUndefined();
    const call = { tool: "pay", args: { amount: 0.25 }, principal: teller };
    expect(await b.gate.limits(call)).toMatchObject([{ max: 0.3, used: 0.1, left: 0.2 }]);
    expect(await b.gate.preview(call)).toMatchObject({ effect: "deny", retryAt: decision.retryAt });
  });

  it("is kept for each tenant and key", async () => {
    const b = bank(summing(1, { per: "principal.id" }));
    for (const context of [{}, { tenant: "a" }, { tenant: "b" }, { principal: { id: "other" } }]) {
      expect(await fates(b, [1, 1], context)).toBe("ran deny");
    }
  });

  it("is not outrun by parallel calls on two connections", async () => {
    const one = bank(summing(1000));
    const other = bank({ ...summing(1000), beside: one });
    await Promise.all(
      Array.from({ length: 200 }, (_, i) => fate((i % 2 ? one : other).pay({ amount: 7 }))),
    );
    expect([one.ran.length + other.ran.length, await one.used()]).toEqual([142, 994]);
  });

  it("charges all of a call's limits or none, and names the later time", async () => {
    const b = bank({ limits: [...summing(10).limits, { id: "count", max: 2, window: "1d" }] });
    expect(await fates(b, [6, 6, 1, 1])).toBe("ran deny ran deny");
    expect((await b.gate.limits()).map(({ used }) => used).sort()).toEqual([2, 7]);
    expect(await retryAt(b, 6)).toBe(iso(START + DAY));
  });

  it("follows its id through edits of max and window", async () => {
    const b = bank(summing(10));
    await b.pay({ amount: 10 });
    expect(await fates(bank({ ...summing(12), beside: b }), [3, 2])).toBe("deny ran");
    b.time.now += 2 * HOUR;
    for (const window of ["1d", { calendar: "day", zone: "UTC" }]) {
      const edited = bank({ ...summing(5, { window }), beside: b });
      expect(await edited.gate.limits()).toMatchObject([{ used: 12, left: 0 }]);
    }
    expect(await b.used()).toBe(0);
  });

  it("is charged once when two guards name it, and needs a store", async () => {
    const charges = [{ id: "total", amount: 1, max: 2, window: "1h" }];
    const own = { name: "own", check: () => ({ ...allow(), charges }) };
    const b = bank({ guards: [own, rules({ limits: [{ max: 2 }] })] });
    expect(await fates(b, [1, 1, 1])).toBe("ran ran deny");
    await expect(guard([own]).wrap(() => {}, { tool: "pay" })()).rejects.toThrow(/needs a store/);
  });

  it("that is spent bothers no approver, and keeps a granted approval", async () => {
    const b = bank({ ...summing(10), asks: [{}] });
    const id = await b.grant({ amount: 5 });
    await b.grant({ amount: 6 });
    expect(await fates(b, [6, 5, 7])).toBe("ran deny deny");
    expect(await b.gate.approvals.list({ status: "pending" })).toEqual([]);
    expect(await b.status(id)).toBe("approved");
    b.time.now += HOUR;
    expect(await fates(b, [5])).toBe("ran");
  });
});

describe("a sliding window", () => {
  it("frees a charge at its very end", async () => {
    const b = bank(summing(1));
    await b.pay({ amount: 1 });
    b.time.now += HOUR - 1;
    expect(await fates(b, [1])).toBe("deny");
    b.time.now += 1;
    expect(await fates(b, [1, 1])).toBe("ran deny");
  });

  it("names the first moment that fits, among hundreds of charges, some given back", async () => {
    const b = bank(summing(300));
    const bound = b.gate.bind({ tool: "pay" });
    const charges = [];
    for (let i = 0; i < 300; i++) {
      b.time.now += i % 50 === 0 ? MINUTE : (i * i) % 7;
      charges.push({ at: b.time.now, ...(await bound.admit({ amount: 1 }, {})) });
    }
    const isKept = (_, i) => i % 40 !== 3;
    for (const [i, each] of charges.entries()) {
      each.settle({ status: isKept(each, i) ? "ran" : "not-started" });
    }
    const kept = charges.filter(isKept);
    expect(await b.used()).toBe(kept.length);
    const preview = (amount) => b.gate.preview({ tool: "pay", args: { amount } });
    const { now } = b.time;
    for (const [i, { at }] of kept.entries()) {
      const amount = 300 - kept.length + i + 1;
      b.time.now = now;
      expect((await preview(amount)).retryAt).toBe(iso(at + HOUR));
      b.time.now = at + HOUR - 1;
      expect((await preview(amount)).effect).toBe("deny");
      b.time.now++;
      expect((await preview(amount)).effect).toBe("allow");
    }
  });
});

describe("a calendar window", () => {
  it.each([
    ["day", "Europe/Berlin", "2030-03-30T23:00Z", "2030-03-31T22:00Z"],
    ["day", "Europe/Berlin", "2030-10-26T22:00Z", "2030-10-27T23:00Z"],
    // Midnight is skipped, comes twice, and is put off by an hour.
    ["day", "America/Havana", "2024-03-10T05:00Z", "2024-03-11T04:00Z"],
    ["day", "America/Havana", "2024-11-03T04:00Z", "2024-11-04T05:00Z"],
    ["day", "America/Sao_Paulo", "2018-02-17T02:00Z", "2018-02-18T03:00Z"],
    ["day", "Asia/Kathmandu", "2030-01-01T18:15Z", "2030-01-02T18:15Z"],
    ["week", "America/New_York", "2024-03-04T05:00Z", "2024-03-11T04:00Z"],
    ["month", "Europe/Berlin", "2030-02-28T23:00Z", "2030-03-31T22:00Z"],
    ["month", "UTC", "2030-12-01T00:00Z", "2031-01-01T00:00Z"],
  ])("of a %s in %s runs from %s to %s", async (calendar, zone, from, to) => {
    const b = bank(summing(1, { window: { calendar, zone } }));
    const [start, end] = [from, to].map(Date.parse);
    for (const [time, expected] of [
      [start - 1, "ran deny"],
      [start, "ran deny"],
      [end - 1, "deny deny"],
      [end, "ran deny"],
    ]) {
      b.time.now = time;
      expect(await fates(b, [1, 1])).toBe(expected);
      if (time >= start && time < end) expect(await retryAt(b, 1)).toBe(iso(end));
    }
  });
});

it.each([
  ["1h", START + HOUR],
  [{ calendar: "day", zone: "UTC" }, START + DAY / 2],
])("a clock that steps back makes no room in %j", async (window, free) => {
  const b = bank(summing(2, { window }));
  await b.pay({ amount: 1 });
  b.time.now -= DAY;
  expect(await fates(b, [1, 1])).toBe("ran deny");
  expect(await retryAt(b, 1)).toBe(iso(free));
  b.time.now = free - 1;
  expect(await fates(b, [1])).toBe("deny");
  b.time.now = free;
  expect(await fates(b, [2])).toBe("ran");
});
