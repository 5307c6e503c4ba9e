import { Agent, run, tool } from "@openai/agents";
import { ask, deny, findToolwardenError, guard } from "toolwarden";
import {
  AffixioGuardError,
  AffixioToolDeniedError,
  affixio,
  createAffixioIntegration,
} from "toolwarden/affixio";
import { toolErrorFunction } from "toolwarden/openai-agents";
import { testGate } from "toolwarden/testing";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { durable, failureOf, never } from "../support/gate.ts";
import { ScriptedModel } from "../support/scripted-model.ts";
import { ledger, standIn } from "./stand-in.ts";

const amount = (input) => input.amount;

function wrapped(options = {}, mapping = {}, major = 2) {
  const { sdk, mcpToolGate, asked } = standIn({ major });
  const execute = vi.fn(() => "paid");
  const base = { sdk, mcpToolGate, tool: "pay", agentId: "agent://shop", mode: "offline" };
  const pay = createAffixioIntegration({ ...base, ...options }).guard(execute, {
    amount,
    ...mapping,
  });
  return { pay, execute, asked };
}

describe("the wrapper", () => {
  it("passes input, context and result unchanged, and shows AffixIO's own answer", async () => {
    const onDecision = vi.fn();
    const { pay, execute, asked } = wrapped(
      {},
      { currency: "GBP", category: "retail", onDecision },
    );
    const [input, context] = [{ amount: 0.1 + 0.2 }, new Map()];
    expect(await pay(input, context)).toBe("paid");
    expect(execute.mock.calls[0][0]).toBe(input);
    expect(execute.mock.calls[0][1]).toBe(context);
    expect(asked).toMatchObject([
      { tool: "pay", agentId: "agent://shop", mode: "offline", amount: 0.3, category: "retail" },
    ]);
    expect(asked[0]).not.toHaveProperty("policy");
    expect(onDecision.mock.calls).toMatchObject([
      [{ allowed: true, proof: { proof_id: "p-1" }, receipt: { receipt_id: "r-1" } }],
    ]);
  });

  it("shows the mappers the caller's context, and honours its signal", async () => {
    const { pay, asked } = wrapped({}, { merchant: (_, call) => call.context.shop });
    await pay({ amount: 1 }, { shop: "a.example" });
    const error = await failureOf(pay({ amount: 1 }, { signal: AbortSignal.abort() }));
    expect(asked).toMatchObject([{ merchant: "a.example" }]);
    expect(error).toMatchObject({ name: "AffixioGuardError", failure: "aborted" });
  });

  it("gives equal calls one digest and two request ids", async () => {
    const { pay, asked } = wrapped();
    for (const to of ["a", "a", "b"]) await pay({ amount: 1, to });
    const [first, second, third] = asked.map(({ requestId }) => requestId.split(":"));
    expect(second[0]).toBe(first[0]);
    expect(second[1]).not.toBe(first[1]);
    expect(third[0]).not.toBe(first[0]);
  });

  it.each([
    [{ maxPerAction: 10 }, "amount_above_max_per_action"],
    [{ requireHumanApprovalAbove: 10 }, "human_approval_required"],
  ])("throws a denial that no callback can undo: %j", async (policy, reason) => {
    const onDecision = vi.fn((decision) => Object.assign(decision, { allowed: true }));
    const { pay, execute } = wrapped({ policy }, { onDecision });
    const error = await failureOf(pay({ amount: 11, humanApproved: true }));
    expect(error).toBeInstanceOf(AffixioToolDeniedError);
    expect(error.decision).toBe(onDecision.mock.calls[0][0]);
    expect(error.decision.reason).toBe(reason);
    expect(execute).not.toHaveBeenCalled();
  });

  const spoilt = (spoil) => ({
    mcpToolGate: async (input) => spoil(await standIn().mcpToolGate(input)),
  });
  it.each([
    ["a rejection", { mcpToolGate: () => Promise.reject(new Error("licence")) }, {}, /failed/],
    ["a hang", { mcpToolGate: never, timeoutMs: 20 }, {}, /timeoutMs/],
    ["no answer", spoilt(() => undefined), {}, /lacks/],
    ["a truthy verdict", spoilt((answer) => ({ ...answer, allowed: "yes" })), {}, /lacks/],
    ["no receipt", spoilt((answer) => ({ ...answer, receipt: null })), {}, /lacks/],
    [
      "a proof that says no",
      spoilt((answer) => ({ ...answer, proof: { ...answer.proof, decision: "no" } })),
      {},
      /contradicts/,
    ],
    [
      "another call's proof",
      spoilt((answer) => ({ ...answer, proof: { ...answer.proof, envelope: { payload: {} } } })),
      {},
      /another request/,
    ],
    ["a failed callback", {}, { onDecision: () => Promise.reject(new Error("down")) }, /failed/],
    ["a missing amount", {}, { amount: () => undefined }, /amount is not a number/],
    ["an amount as text", {}, { amount: () => "5" }, /amount is not a number/],
    ["a negative amount", {}, { amount: () => -1 }, /amount is not a number/],
    ["a tenth of a penny", {}, { amount: () => 0.001 }, /more decimals/],
    ["half a yen", {}, { amount: () => 0.5, currency: "JPY" }, /more decimals/],
    ["a missing currency", {}, { currency: () => undefined }, /currency is missing/],
    ["no merchant for a list", { policy: { allowedMerchants: ["a.example"] } }, {}, /merchant/],
    ["no category for a list", { policy: { allowedCategories: ["retail"] } }, {}, /category/],
    ["an unreadable expiry", { policy: { expiresAt: "soon" } }, {}, /expiresAt/],
    ["no package", { mcpToolGate: undefined }, {}, /Install that, or pass mcpToolGate/],
  ])("runs nothing after %s", async (_, options, mapping, message) => {
    const { pay, execute } = wrapped(options, mapping);
    const error = await failureOf(pay({ amount: 5 }));
    expect(error).toBeInstanceOf(AffixioGuardError);
    expect(error.message).toMatch(message);
    expect(execute).not.toHaveBeenCalled();
  });

  it("leaves the function's own error untouched", async () => {
    const { pay, execute } = wrapped();
    const inner = await failureOf(
      guard([{ name: "no", check: () => deny("No") }]).wrap(never, { tool: "t" })(),
    );
    execute.mockRejectedValue(inner);
    expect(await failureOf(pay({ amount: 1 }))).toBe(inner);
  });

  it("refuses options that would weaken the check", () => {
    expect(() => wrapped({ sdk: {} })).toThrow(/AffixSDK/);
    expect(() => wrapped({ polcy: {} })).toThrow(/no option "polcy"/);
    expect(() => wrapped({}, { amout: amount })).toThrow(/no option "amout"/);
    expect(() => wrapped({ policy: { maxPerAction: 1 } }, { amount: undefined })).toThrow(
      /Give amount/,
    );
    expect(() => wrapped({ policy: { maxPerDay: 1 } })).toThrow(/needs budgetLedger/);
  });

  it("ends a real run with its denial", async () => {
    const { pay: execute } = wrapped({ policy: { maxPerAction: 10 } });
    const parameters = z.object({ amount: z.number() });
    const tools = [
      tool({ name: "pay", description: "", parameters, execute, errorFunction: toolErrorFunction }),
    ];
    const model = new ScriptedModel([5, 50].map((n) => ({ tool: "pay", args: { amount: n } })));
    const thrown = await failureOf(run(new Agent({ name: "shop", model, tools }), "Buy"));
    expect(model.toolResults).toEqual(["paid"]);
    expect(findToolwardenError(thrown)).toBeInstanceOf(AffixioToolDeniedError);
  });
});

describe("a daily budget", () => {
  const budgeted = (budgetLedger) => ({
    policy: { maxPerDay: 10 },
    budgetLedger,
    budgetAccount: "shop",
  });

  it("is started before the tool and committed after it", async () => {
    const book = ledger();
    const { pay, execute } = wrapped(budgeted(book));
    execute.mockImplementation(() => book.events.push("tool"));
    await pay({ amount: 6 });
    expect(book.events).toEqual(["start 6", "tool", "commit 6"]);
    expect((await failureOf(pay({ amount: 6 }))).decision.reason).toBe("daily_budget_exceeded");
  });

  it("is released when the tool never starts", async () => {
    const book = ledger();
    const { sdk, mcpToolGate } = standIn();
    const chain = [
      affixio({ sdk, mcpToolGate, amount, ...budgeted(book) }),
      { name: "no", check: () => deny("No") },
    ];
    await failureOf(guard(chain).wrap(never, { tool: "pay" })({ amount: 6 }));
    await failureOf(
      wrapped(budgeted(book), { onDecision: () => Promise.reject() }).pay({ amount: 7 }),
    );
    expect(book.events).toEqual(["release 6", "release 7"]);
  });

  it("stops the call if the hold has lapsed, or the release ignores the budget", async () => {
    const start = () => {
      throw new Error("Expired");
    };
    for (const { pay, execute } of [
      wrapped(budgeted({ ...ledger(), start })),
      wrapped(budgeted(ledger()), {}, 1),
    ]) {
      expect(await failureOf(pay({ amount: 1 }))).toBeInstanceOf(AffixioGuardError);
      expect(execute).not.toHaveBeenCalled();
    }
  });
});

describe("the guard", () => {
  it("puts AffixIO's ids into our receipt, for the tools that it covers", async () => {
    const { sdk, mcpToolGate } = standIn();
    const policy = { maxPerAction: 10 };
    const { gate, log } = durable([affixio({ sdk, mcpToolGate, policy, amount, tools: "pay*" })]);
    await gate.wrap(() => {}, { tool: "search" })({});
    const error = await failureOf(gate.wrap(never, { tool: "pay-out" })({ amount: 11 }));
    expect(error.code).toBe("TOOL_DENIED");
    expect((await log()).at(-1).verdicts[0].evidence).toEqual({
      proof_id: "p-1",
      proof_digest: "d-1",
      receipt_id: "r-1",
      reason: "amount_above_max_per_action",
    });
  });

  it("makes no proof and holds no money for a preview", async () => {
    const { sdk, mcpToolGate, proofs } = standIn();
    const budgetLedger = ledger();
    const policy = { maxPerDay: 10, requireHumanApprovalAbove: 8 };
    const { gate } = durable([
      affixio({ sdk, mcpToolGate, policy, amount, budgetLedger, budgetAccount: "a" }),
    ]);
    const principal = { id: "teller-1" };
    const effectOf = async (n) =>
      (await gate.preview({ tool: "pay", args: { amount: n }, principal })).effect;
    expect([await effectOf(8), await effectOf(9), await effectOf(11)]).toEqual([
      "allow",
      "ask",
      "deny",
    ]);
    expect([proofs.length, budgetLedger.summary().usedMinor]).toEqual([0, 0]);
  });
});

describe("an approval", () => {
  async function approved(options = {}, others = []) {
    const { sdk, mcpToolGate, asked } = standIn();
    const budgetLedger = ledger();
    const policy = { maxPerDay: 100, requireHumanApprovalAbove: 8, ...options.policy };
    const connection = { sdk, mcpToolGate, budgetLedger, budgetAccount: "a" };
    const gate = testGate([affixio({ ...connection, amount, ...options, policy }), ...others], {
      identify: () => ({ principal: { id: "teller-1" } }),
    });
    const execute = vi.fn();
    const pay = () => gate.wrap(execute, { tool: "pay" })({ amount: 9 });
    const { approval } = await failureOf(pay());
    await gate.approvals.approve(approval.id, { approver: { id: "manager-1" } });
    return { gate, pay, execute, asked, events: budgetLedger.events };
  }

  it("is passed on as humanApproved, and the call runs on that proof", async () => {
    const { gate, pay, asked, events } = await approved();
    await pay();
    expect(asked.map(({ humanApproved }) => humanApproved)).toEqual([undefined, undefined, true]);
    expect(gate.decisions.at(-1).receipt).toMatchObject({
      effect: "allow",
      verdicts: [{ effect: "ask", evidence: { proof_id: "p-3", reason: "allowed" } }],
    });
    expect(events).toEqual(["start 9", "commit 9"]);
  });

  it("runs once in a race, and the loser's hold is released", async () => {
    const { pay, execute, events } = await approved();
    await Promise.allSettled([pay(), pay()]);
    expect(execute).toHaveBeenCalledOnce();
    expect(events.toSorted()).toEqual(["commit 9", "release 9", "start 9"]);
  });

  it.each([
    [
      "merchant_not_allowed",
      { policy: { allowedMerchants: ["a.example"] }, merchant: "b.example" },
    ],
    [
      "human_approval_required",
      { mcpToolGate: (input) => standIn().mcpToolGate({ ...input, humanApproved: false }) },
    ],
  ])("does not outweigh a second answer of %s", async (reason, options) => {
    const { gate, pay, execute } = await approved(options);
    expect((await failureOf(pay())).decision).toMatchObject({
      effect: "deny",
      reason: `AffixIO: ${reason}`,
    });
    expect(execute).not.toHaveBeenCalled();
    expect(await gate.approvals.list({ status: "approved" })).toHaveLength(1);
  });

  it("that another guard asked for costs no second proof", async () => {
    const other = { name: "other", check: () => ask() };
    const { pay, asked, events } = await approved({ policy: { requireHumanApprovalAbove: 9 } }, [
      other,
    ]);
    await pay();
    expect(asked.map(({ humanApproved }) => humanApproved)).toEqual([undefined, undefined]);
    expect(events).toEqual(["release 9", "start 9", "commit 9"]);
  });
});
