import { describe, expect, it } from "vitest";
import { bank, fate, iso, manager, START, teller } from "./approvals-fixtures.ts";

const CALL = { tenant: "acme", agent: "desk" };

describe("a halt", () => {
  it.each([
    [{}, "deny"],
    [{ agent: "desk" }, "deny"],
    [{ agent: "other" }, "ran"],
    [{ tool: "Pay_Out" }, "deny"],
    [{ tool: "pay" }, "ran"],
    [{ principal: "teller-1" }, "deny"],
    [{ principal: "teller-2" }, "ran"],
    [{ tenant: "acme" }, "deny"],
    [{ tenant: "other" }, "ran"],
    [{ tenant: "acme", agent: "desk" }, "deny"],
    [{ tenant: "acme", agent: "other" }, "ran"],
  ])("of %j, from another connection: %s", async (scope, expected) => {
    const b = bank({ tool: { tool: "pay-out" } });
    await b.pay({}, CALL);
    const { gate } = bank({ beside: b });
    await gate.halt(scope);
    expect(await fate(b.pay({}, CALL))).toBe(expected);
    await gate.resume(scope);
    expect(await fate(b.pay({}, CALL))).toBe("ran");
  });

  it("of an agent stops handoffs to it", async () => {
    const b = bank({ tool: { tool: "handoff:Back Office" } });
    await b.gate.halt({ agent: "Back Office" });
    expect(await fate(b.pay({}, CALL))).toBe("deny");
  });

  it("stops the calls behind it in the same commit", async () => {
    const b = bank();
    const [, after] = await Promise.all([b.gate.halt(), fate(b.pay({}))]);
    expect(after).toBe("deny");
  });

  it("overrides a granted approval, spends nothing and opens no request", async () => {
    const b = bank({ asks: [{}], limits: [{ max: 1 }] });
    const id = await b.grant();
    await b.gate.halt();
    expect([await fate(b.pay({})), await fate(b.pay({ other: 1 }))]).toEqual(["deny", "deny"]);
    expect(await b.gate.preview({ tool: "pay", args: {}, principal: teller })).toEqual({
      effect: "deny",
      reason: "A halt stops every call",
    });
    expect(await b.gate.approvals.list()).toMatchObject([{ id, status: "approved" }]);
    await b.gate.resume();
    expect(await fate(b.pay({}))).toBe("ran");
  });

  it("leaves receipts, once, and is lifted only by its own scope", async () => {
    const { gate, refused, log, verify } = bank();
    const scope = { tool: "pay" };
    const order = { ...scope, by: manager(), reason: "Incident", via: "cli" };
    expect([await gate.halt(order), await gate.halt({ tool: "PAY" })]).toEqual([true, false]);
    expect(await gate.resume()).toBe(false);
    const [{ id, ...halt }] = await gate.halts();
    expect(halt).toEqual({ scope, time: iso(START), by: "manager-1", reason: "Incident" });
    expect((await refused()).message).not.toContain("Incident");
    expect([await gate.resume(scope), await gate.halts()]).toEqual([true, []]);
    expect(await log()).toMatchObject([
      { kind: "halt", id, scope, by: "manager-1", via: "cli", kept: { comment: "Incident" } },
      { effect: "deny", verdicts: [{ effect: "allow" }, { guard: "halt", rules: [id] }] },
      { kind: "resume", scope },
    ]);
    expect((await verify()).ok).toBe(true);
  });

  it("outlives the erasure of whoever ordered it", async () => {
    const b = bank();
    await b.gate.halt({ by: manager(), reason: "Incident" });
    await b.gate.erase({ principal: "manager-1" });
    expect(await b.gate.halts()).toMatchObject([{ reason: undefined }]);
    expect(await fate(b.pay({}))).toBe("deny");
  });

  it.each([{ agent: undefined }, { tenant: " " }, { tool: "pay*" }, { agnet: "a" }, "desk", null])(
    "refuses the order %j",
    async (order) => {
      const { gate } = bank();
      await expect(gate.halt(order)).rejects.toThrow(TypeError);
      expect(await gate.halts()).toEqual([]);
    },
  );
});
