import { policy } from "toolwarden";
import { testGate } from "toolwarden/testing";
import { expect, it, vi } from "vitest";
import { failureOf, open } from "./support/gate.ts";

const rules = policy({
  version: 1,
  rules: [
    { id: "pay", allow: "pay", when: 'now < timestamp("2031-01-01T00:00:00Z")' },
    { id: "large", ask: "pay", when: "args.amount > 50", approvers: { expiresIn: "1h" } },
  ],
  limits: [{ id: "daily", tools: "pay", sum: "args.amount", max: 100, window: "24h" }],
});

it("moves expiry, windows, conditions and receipts by one clock", async () => {
  const identify = () => ({ principal: { id: "teller-1" } });
  const gate = testGate([rules], { identify, now: "2030-01-01T09:00:00Z" });
  const wrapped = gate.wrap(() => {}, { tool: "pay" });
  const pay = (amount) => wrapped({ amount }).catch((error) => error);

  const { approval } = await pay(60);
  gate.clock.advance("1h");
  expect((await gate.approvals.get(approval.id)).status).toBe("expired");
  for (const amount of [50, 50, 1]) await pay(amount);
  gate.clock.advance(86_400_000);
  await pay(1);
  gate.clock.set("2031-01-01T00:00:00Z");
  await pay(1);

  expect(gate.decisions.map(({ effect }) => effect).join()).toBe("ask,allow,allow,deny,allow,deny");
  expect(gate.decisions[3].retryAt).toBe("2030-01-02T10:00:00.000Z");
  const receipts = await gate.receipts();
  expect(receipts.filter(({ kind }) => kind === "outcome")).toHaveLength(3);
  expect(receipts.at(-1).time).toBe(gate.clock.now().toISOString());
  await gate.close();
});

it("still stops a call when the host's onDecision fails", async () => {
  const execute = vi.fn();
  const gate = testGate([open], { onDecision: () => Promise.reject(new Error("down")) });
  expect((await failureOf(gate.wrap(execute, { tool: "pay" })({}))).failure).toBe("report");
  expect(execute).not.toHaveBeenCalled();
});

it("refuses a time or a step that is none", () => {
  expect(() => testGate([open], { now: "soon" })).toThrow(/must be a date/);
  for (const by of ["a while", -1, Number.NaN])
    expect(() => testGate([open]).clock.advance(by)).toThrow(/takes milliseconds/);
});
