import { getEventListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import {
  allow,
  deny,
  findToolwardenError,
  guard,
  isGateError,
  policy,
  verifyReceipt,
} from "toolwarden";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { durable, failureOf, keys, open, readLog, signer } from "../support/gate.ts";

describe("an allowed call", () => {
  it("hands execute the caller's own objects, and returns its own result or error", async () => {
    const [input, context, details, result, error] = [{ a: [1] }, {}, {}, {}, new Error("mine")];
    const execute = vi.fn().mockResolvedValueOnce(result).mockRejectedValueOnce(error);
    const wrapped = guard([open]).wrap(execute, { tool: "t" });
    expect(await wrapped(input, context, details)).toBe(result);
    expect(await failureOf(wrapped(input))).toBe(error);
    for (const [i, given] of [input, context, details].entries())
      expect(execute.mock.calls[0][i]).toBe(given);
    expect(Object.isFrozen(input)).toBe(false);
  });

  it("is on disk and reported before it runs, and has an outcome after", async () => {
    const seen = [];
    const { gate, store, log } = durable([open], {
      identify: ({ user }) => ({
        principal: user,
        tenant: "acme",
        agent: "desk",
        session: "s1",
        other: 1,
      }),
      onDecision: (decision) => sleep(5).then(() => seen.push(decision)),
    });
    const execute = async () => ({
      id: "ledger-7",
      before: await readLog(store),
      reported: seen.length,
    });
    const pay = gate.wrap(execute, { tool: "pay", reference: (result) => result.id });
    const result = await pay({ amount: 5 }, { user: { id: "u1", roles: ["teller"] } });

    expect(result).toMatchObject({ reported: 1, before: [{ effect: "allow" }] });
    expect(await log()).toMatchObject([
      {
        v: 1,
        kind: "decision",
        tool: "pay",
        principal: "u1",
        tenant: "acme",
        agent: "desk",
        session: "s1",
        kept: { args: { amount: 5 } },
      },
      { kind: "outcome", decision: seen[0].receipt.id, status: "ran", reference: "ledger-7" },
    ]);
    expect(JSON.parse(JSON.stringify(seen[0]))).toStrictEqual(seen[0]);
    expect(verifyReceipt(seen[0], keys.publicKey)).toBe(true);
  });

  it("records a failure, and keeps the result when `reference` throws", async () => {
    const { gate, log } = durable();
    await failureOf(gate.wrap(() => Promise.reject(new Error("no")), { tool: "a" })({}));
    expect(await gate.wrap(() => null, { tool: "b", reference: (result) => result.id })({})).toBe(
      null,
    );
    const outcomes = (await log()).filter(({ kind }) => kind === "outcome");
    expect(outcomes.map(({ status }) => status)).toEqual(["failed", "ran"]);
  });

  it("gets its outcome without a flush, and when the gate closes under it", async () => {
    const { gate, store, path } = durable();
    await gate.wrap(() => 1, { tool: "quick" })({});
    await vi.waitFor(async () => expect(await readLog(store)).toHaveLength(2));
    const slow = gate.wrap(() => sleep(50), { tool: "slow" });
    const running = slow({});
    await Promise.all([gate.close(), running]);
    expect(await failureOf(slow({}))).toMatchObject({
      failure: "store",
      message: "The gate is closed",
    });
    expect(await durable([open], {}, path).log()).toHaveLength(4);
  });

  it("leaves no listener on a signal that many calls share", async () => {
    const { signal } = new AbortController();
    const wrapped = durable().gate.wrap(() => 1, { tool: "t" });
    await Promise.all(Array.from({ length: 50 }, () => wrapped({}, {}, { signal })));
    expect(getEventListeners(signal, "abort")).toEqual([]);
  });
});

describe("the chain", () => {
  it("ends at the first deny, whose receipt an outsider can verify", async () => {
    const [later, execute] = [vi.fn(allow), vi.fn()];
    const { gate } = durable([
      open,
      { name: "no", check: () => deny("Closed today") },
      { name: "later", check: later },
    ]);
    const error = await failureOf(gate.wrap(execute, { tool: "pay" })({ to: "account-9" }));

    expect(error).toMatchObject({
      name: "ToolDeniedError",
      code: "TOOL_DENIED",
      decision: { reason: "Closed today" },
    });
    expect(error.decision.receipt.verdicts).toEqual([
      { guard: "open", effect: "allow" },
      { guard: "no", effect: "deny" },
    ]);
    expect(verifyReceipt(error.decision, keys.publicKey)).toBe(true);
    expect(JSON.stringify(error)).not.toContain("account-9");
    expect(later).not.toHaveBeenCalled();
    expect(execute).not.toHaveBeenCalled();
  });

  it("gives guards facts under any spelling of the tool's name, and nothing inherited", async () => {
    const check = vi.fn(allow);
    const gate = guard([{ name: "spy", check }], {
      facts: { "pay-out": async ({ args }) => ({ order: args.id }) },
    });
    await gate.wrap(() => {}, { tool: "pay_out" })({ id: 3 });
    await gate.wrap(() => {}, { tool: "constructor" })({ id: 3 });
    expect(check.mock.calls.map(([call]) => call.facts)).toEqual([{ order: 3 }, undefined]);
  });

  it("tells a guard what became of each call that it let pass", async () => {
    const settle = vi.fn(() => Promise.reject(new Error("ignored")));
    const gate = guard([
      { ...open, settle },
      { name: "odd", check: ({ args }) => (args ? deny("odd") : allow()) },
    ]);
    const wrapped = gate.wrap(() => "done", { tool: "t" });
    await wrapped(0);
    await failureOf(wrapped(1));
    expect(settle.mock.calls.map(([, outcome]) => outcome)).toMatchObject([
      { status: "ran", result: "done" },
      { status: "not-started" },
    ]);
  });

  it("previews with the tool's defaults, and records and reports nothing", async () => {
    const onDecision = vi.fn();
    const rules = [{ id: "small", allow: "pay", when: 'args.amount < 100 && principal.id == "u"' }];
    const { gate, log } = durable([policy({ version: 1, rules })], {
      onDecision,
      identify: (run) => run.who,
    });
    gate.wrap(() => {}, { tool: "pay", schema: z.object({ amount: z.number().default(500) }) });
    const preview = (args) => gate.preview({ tool: "pay", args, principal: { id: "u" } });
    expect(await preview({ amount: 5 })).toEqual({ effect: "allow" });
    expect(await preview({})).toEqual({ effect: "deny", reason: "No rule allows this call" });
    expect(await preview({ amount: "5" })).toMatchObject({ effect: "error" });
    expect(await log()).toEqual([]);
    expect(onDecision).not.toHaveBeenCalled();
  });
});

describe("set-up", () => {
  it.each([
    [() => guard([]), /at least one guard/],
    [() => guard([Promise.resolve(open)]), /promise. Await it/],
    [() => guard([open], { onDecison() {} }), /no option "onDecison"/],
    [() => guard([open], { timeoutMs: Number.NaN }), /timeoutMs must be/],
    [() => guard([open], { store: durable().store }), /needs a signer/],
    [() => guard([open], { store: "warden.db", signer }), /sqliteStore/],
    [() => guard([open]).wrap(() => {}, {}), /Name the tool/],
    [() => guard([open]).wrap(() => {}, { tool: "t", schema: { type: "text" } }), /schema of "t"/],
  ])("refuses a mistake and names the mend (%#)", (build, message) => {
    expect(build).toThrow(message);
  });
});

it("finds our error inside wrappers, without instanceof", async () => {
  const error = await failureOf(
    guard([{ name: "no", check: () => deny("no") }]).wrap(() => {}, { tool: "t" })({}),
  );
  const loop = {};
  loop.cause = loop;
  expect(findToolwardenError({ error: new Error("outer", { cause: error }) })).toBe(error);
  expect(findToolwardenError(loop)).toBeUndefined();
  vi.resetModules();
  const copy = await import("toolwarden");
  expect(error).not.toBeInstanceOf(copy.ToolDeniedError);
  expect(copy.isGateError(error)).toBe(true);
  expect(isGateError({ code: "TOOL_DENIED" })).toBe(false);
});
