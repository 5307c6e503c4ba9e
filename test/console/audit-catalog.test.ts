import fc from "fast-check";
import { expect, it } from "vitest";
import { Catalog } from "../../src/audit/catalog.ts";
import { matches } from "../../src/audit/filter.ts";

const START = Date.UTC(2026, 0, 1);
const of = (...values) => fc.constantFrom(...values);
const ids = {
  tool: of("pay-out", "pay_out", "look"),
  principal: of("a", "a", "a", "b"),
  tenant: of("north", "south", undefined),
  effect: of("allow", "allow", "deny"),
};
const calls = fc.array(
  fc.record({
    ...ids,
    // Gaps carry the log across blocks, and steps back cut it into runs.
    gap: fc.nat(400).map((n) => (n === 1 ? 70_000 : n === 2 ? 30_000 : 1)),
    tick: fc.nat(100).map((n) => (n === 7 ? -3_600_000 : (n % 3) * 60_000)),
    reference: of("r-1", "r-2", undefined, null),
  }),
  { minLength: 900, maxLength: 1200 },
);
const time = fc.nat(900).map((minutes) => START + (minutes - 100) * 60_000);
const fields = { ...ids, reference: of("r-1", "r-9"), noOutcome: of(true), from: time, to: time };
const search = fc.record({
  scope: of("all", "none", "=north"),
  filter: fc
    .tuple(fc.record(fields), fc.shuffledSubarray(Object.keys(fields), { maxLength: 3 }))
    .map(([all, names]) => Object.fromEntries(names.map((name) => [name, all[name]]))),
  limit: of(7, 5000),
  skip: fc.nat(30),
});

it("finds and counts what a scan of the log would", () => {
  let found = 0;
  fc.assert(
    fc.property(calls, fc.array(search, { minLength: 100, maxLength: 100 }), (made, searches) => {
      let [index, now] = [0, START];
      const log = made.map(({ gap, tick, reference, ...own }, i) => {
        [index, now] = [index + gap, now + tick];
        const receipt = {
          ...own,
          kind: "decision",
          id: `d${i}`,
          time: new Date(now).toISOString(),
          verdicts: [],
        };
        const isSettled = own.effect === "allow" && reference !== null;
        const outcome = isSettled
          ? { kind: "outcome", id: `o${i}`, time: receipt.time, decision: receipt.id, reference }
          : undefined;
        return { index, receipt, outcome };
      });
      const outcomes = log
        .filter(({ outcome }) => outcome)
        .map(({ outcome }) => ({ index: ++index, receipt: outcome }));
      const entries = [...log, ...outcomes].map((each) => ({
        index: each.index,
        receipt: JSON.stringify(each.receipt),
      }));
      const catalog = new Catalog();
      while (entries.length > 0) {
        const slice = entries.splice(0, 170);
        catalog.add(slice, { size: slice.at(-1).index + 1, root: null, doubted: 0 });
      }

      const within = (scope) =>
        log.filter(({ receipt: { tenant } }) =>
          ["all", tenant ? `=${tenant}` : "none"].includes(scope),
        );
      for (const { scope, filter, limit, skip } of searches) {
        const all = within(scope)
          .filter(({ receipt, outcome }) => matches(filter, receipt, outcome))
          .map((each) => each.index)
          .reverse();
        const rest = skip > 0 && all.length >= skip ? skip : 0;
        expect(catalog.search({ scope, filter, limit, before: all[rest - 1] })).toEqual(
          all.slice(rest, rest + limit),
        );
        found += all.length;
      }
      for (const range of ["hour", "day", "year"]) {
        for (const { start, end, deny } of catalog.activity("=north", range, now).buckets) {
          const filter = { from: start, to: end, effect: "deny" };
          expect(deny).toBe(
            within("=north").filter(({ receipt }) => matches(filter, receipt)).length,
          );
        }
      }
      catalog.close();
    }),
    { seed: 6, numRuns: 4, endOnFailure: true },
  );
  expect(found).toBeGreaterThan(10_000);
});
