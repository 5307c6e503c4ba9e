import { join } from "node:path";
import fc from "fast-check";
import { policy } from "toolwarden";
import { sqliteStore } from "toolwarden/sqlite";
import { expect, it } from "vitest";
import { durable, scratch } from "../support/gate.ts";

const DAY_MS = 86_400_000;

it.each([1, 2, 3])("finds when there is room among many uneven charges (seed %i)", async (seed) => {
  const skewed = fc.oneof(fc.nat(2), fc.nat(2), fc.nat(30), fc.nat(50_000));
  const steps = fc.sample(fc.tuple(skewed, skewed), { seed, numRuns: 400 });
  const max = steps.reduce((sum, [, amount]) => sum + amount, 0);
  const limits = [{ id: "total", tools: "pay", sum: "args.amount", max, window: "24h" }];
  const rules = policy({ version: 1, rules: [{ id: "all", allow: "pay" }], limits });
  let now = Date.UTC(2030, 0);
  const store = sqliteStore(join(scratch(), "warden.db"), { clock: () => now });
  const { gate } = durable([rules], { store });
  const pay = gate.wrap(() => {}, { tool: "pay" });

  // With the limit full, a call fits once charges that add up to its amount have left.
  const expected = [];
  let sum = 0;
  for (const [gap, amount] of steps) {
    now += gap;
    await pay({ amount });
    const retryAt = new Date(now + DAY_MS).toISOString();
    if (amount > 0) expected.push([sum + 1, retryAt], [sum + amount, retryAt]);
    sum += amount;
  }
  for (const [amount, retryAt] of expected) {
    expect(await gate.preview({ tool: "pay", args: { amount } })).toMatchObject({ retryAt });
  }
});
