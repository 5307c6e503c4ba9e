import { allow, ask, deny, guard, verifyReceipt } from "toolwarden";
import { describe, expect, it } from "vitest";
import { failureOf, keys } from "../support/gate.ts";
import { bank, DAY, fate, HOUR, iso, manager, rules, START, teller } from "./approvals-fixtures.ts";

const MANAGERS = { roles: ["manager"] };

describe("an approval", () => {
  it("lets one call run once, after its quorum, and each step is a receipt", async () => {
    const b = bank({ asks: [{ ...MANAGERS, quorum: 2 }] });
    const { code, approval, decision } = await b.refused({ amount: 5 });
    const { id } = approval;
    expect([code, approval]).toEqual([
      "APPROVAL_REQUIRED",
      { id, status: "pending", expiresAt: iso(START + DAY) },
    ]);
    expect(verifyReceipt(decision, keys.publicKey)).toBe(true);
    expect(
      await b.gate.approvals.approve(id, { approver: manager(), comment: "Fine", via: "oidc" }),
    ).toMatchObject({
      status: "pending",
      args: { amount: 5 },
      principal: teller,
      terms: [{ quorum: 2, votes: 1 }],
      votes: [{ approver: "manager-1", vote: "approve", comment: "Fine", via: "oidc" }],
    });
    expect(await b.request({ amount: 5 })).toBe(id);
    expect((await b.approve(id, manager(2))).status).toBe("approved");

    const fates = await Promise.all([1, 2, 3].map(() => fate(b.pay({ amount: 5 }))));
    expect([fates, b.ran, await b.status(id)]).toEqual([
      ["ran", "ask", "ask"],
      [{ amount: 5 }],
      "used",
    ]);
    expect(await b.gate.approvals.list({ status: "pending" })).toHaveLength(1);
    const own = (await b.log()).filter((receipt) => receipt.approval === id);
    expect(own.map((r) => r.effect ?? r.vote)).toEqual([
      "ask",
      "approve",
      "ask",
      "approve",
      "allow",
    ]);
    expect(await b.verify()).toMatchObject({ ok: true, approved: 1 });
  });

  it("needs each of several asks, and lasts as long as the shortest", async () => {
    const legal = { name: "legal", check: () => ask({ roles: ["lawyer"], expiresIn: "1h" }) };
    const b = bank({ guards: [rules({ asks: [MANAGERS] }), legal] });
    const id = await b.grant();
    expect(await b.approve(id, manager(2))).toMatchObject({
      status: "pending",
      expiresAt: iso(START + HOUR),
    });
    await b.approve(id, { id: "lawyer-1", roles: ["lawyer"] });
    expect(await fate(b.pay({}))).toBe("ran");
  });

  it.each([
    [HOUR - 1, "ran", "used"],
    [HOUR, "ask", "expired"],
  ])("that lasts an hour, after %i ms: %s", async (wait, expected, status) => {
    const b = bank({ asks: [{ expiresIn: "1h" }] });
    const id = await b.grant();
    b.time.now += wait;
    expect([await fate(b.pay({})), await b.status(id)]).toEqual([expected, status]);
  });

  it("does not outrank a guard that denies when the call comes again", async () => {
    let verdict = allow();
    const b = bank({ guards: [rules({ asks: [{}] }), { name: "late", check: () => verdict }] });
    const id = await b.grant();
    verdict = deny("No");
    expect([await fate(b.pay({})), await b.status(id)]).toEqual(["deny", "approved"]);
  });

  it.each(["pending", "approved"])("ends with a rejection while %s", async (status) => {
    const b = bank({ asks: [{}] });
    const id = await (status === "pending" ? b.request() : b.grant());
    await b.gate.approvals.reject(id, { approver: manager(2), comment: "Wrong account" });
    b.time.now += DAY - 1;
    expect((await b.refused()).decision).toMatchObject({
      effect: "deny",
      reason: "An approver rejected it: Wrong account",
      retryAt: iso(START + DAY),
      approval: { id, status: "rejected" },
    });
    await expect(b.approve(id, manager(3))).rejects.toMatchObject({ refusal: "closed" });
    await expect(b.gate.approvals.withdraw(id, { principal: teller })).rejects.toMatchObject({
      refusal: "closed",
    });
    b.time.now += 1;
    expect(await b.request()).not.toBe(id);
  });

  it("is withdrawn by its principal alone", async () => {
    const b = bank({ asks: [{}] });
    const id = await b.grant({}, { tenant: "acme" });
    const withdraw = (principal) => b.gate.approvals.withdraw(id, { principal });
    expect((await failureOf(withdraw(manager()))).refusal).toBe("not-eligible");
    expect((await failureOf(withdraw({ ...teller, tenant: "other" }))).refusal).toBe("unknown");
    expect((await withdraw(teller)).status).toBe("withdrawn");
    expect(await b.request({}, { tenant: "acme" })).not.toBe(id);
    expect(await b.verify()).toMatchObject({ ok: true, approved: 0 });
  });

  it("needs a principal and a store", async () => {
    const b = bank({ asks: [{}] });
    expect((await b.refused({}, { principal: undefined })).message).toMatch(/needs a principal/);
    const pay = guard([rules({ asks: [{}] })]).wrap(() => {}, { tool: "pay" });
    await expect(pay()).rejects.toThrow(/needs a store/);
  });
});

describe("a vote", () => {
  const terms = { ...MANAGERS, quorum: 2, when: "approver.ceiling >= args.amount" };
  const fit = { tenant: "acme", ceiling: 50 };

  it.each([
    ["without the role", { ...manager(2, fit), roles: ["teller"] }, "not-eligible"],
    ["under the ceiling", manager(2, { ...fit, ceiling: 49 }), "not-eligible"],
    ["with no ceiling", manager(2, { tenant: "acme" }), "not-eligible"],
    ["from another tenant", manager(2, { ...fit, tenant: "other" }), "unknown"],
    ["from no tenant", manager(2, { ceiling: 50 }), "unknown"],
    ["by the principal", manager(2, { ...fit, id: "teller-1" }), "own-call"],
    ["by the principal, respelt", manager(2, { ...fit, id: "Teller-1 " }), "own-call"],
    ["for the second time", manager(1, fit), "voted"],
    ["for the second time, respelt", manager(1, { ...fit, id: "MANAGER-1" }), "voted"],
  ])("%s is refused, and changes nothing", async (_, approver, refusal) => {
    const b = bank({ asks: [terms] });
    const id = await b.request({ amount: 50 }, { tenant: "acme" });
    await b.approve(id, manager(1, fit));
    for (const vote of ["approve", "reject"]) {
      const error = await failureOf(b.gate.approvals[vote](id, { approver }));
      expect(error).toMatchObject({ code: "VOTE_REFUSED", refusal });
    }
    expect(await b.log()).toHaveLength(2);
    expect((await b.approve(id, manager(3, fit))).status).toBe("approved");
  });

  it("counts once when it is cast twice in one commit", async () => {
    const b = bank({ asks: [{ quorum: 2 }] });
    const id = await b.request();
    const votes = await Promise.allSettled([b.approve(id), b.approve(id)]);
    expect(votes.map(({ status }) => status)).toEqual(["fulfilled", "rejected"]);
    expect(await b.status(id)).toBe("pending");
  });

  it("from another tenant meets only the terms with anyTenant", async () => {
    const b = bank({ asks: [{ anyTenant: true }, {}] });
    const id = await b.request({}, { tenant: "acme" });
    expect((await b.approve(id, manager(1, { tenant: "other" }))).status).toBe("pending");
    expect((await b.approve(id, manager(2, { tenant: "acme" }))).status).toBe("approved");
  });

  it.each([
    ["nothing", {}, /approver must be/],
    ["a misspelt key", { approver: manager(), coment: "" }, /coment/],
    ["a long comment", { approver: manager(), comment: "x".repeat(10_001) }, /10000/],
  ])("with %s is a TypeError", async (_, vote, message) => {
    const b = bank({ asks: [{}] });
    await expect(b.gate.approvals.approve(await b.request(), vote)).rejects.toThrow(message);
  });
});

describe("a request is bound", () => {
  const args = { amount: 5, at: new Date(0), password: "first-secret" };
  const context = { tenant: "acme", session: "s1", order: "open" };
  const facts = { pay: (call) => ({ order: call.context.order }) };

  it.each([
    ["an argument", { amount: 6 }, {}],
    ["an argument's type", { at: iso(0) }, {}],
    ["a masked secret", { password: "other-secret" }, {}],
    ["the facts", {}, { order: "shipped" }],
    ["the session", {}, { session: "s2" }],
    ["the tenant", {}, { tenant: "other" }],
    ["the principal", {}, { principal: { id: "teller-2" } }],
  ])("to %s", async (_, otherArgs, otherContext) => {
    const b = bank({ asks: [{}], facts });
    const id = await b.grant(args, context);
    const other = await b.request({ ...args, ...otherArgs }, { ...context, ...otherContext });
    expect(other).not.toBe(id);
    expect(JSON.stringify([await b.log(), await b.gate.approvals.list()])).not.toMatch(/-secret/);
    const { password, ...rest } = args;
    expect(await fate(b.pay({ password, ...rest }, context))).toBe("ran");
  });

  it("to the tool, its provider and the terms, but not to their wording", async () => {
    const asking = (terms) => ({ guards: [{ name: "asks", check: () => ask(terms) }] });
    const b = bank(asking({ reason: "Large" }));
    await b.grant();
    for (const [change, expected] of [
      [{ ...asking({}), tool: { tool: "refund" } }, "ask"],
      [{ ...asking({}), tool: { provider: "https://example.com" } }, "ask"],
      [asking({ quorum: 2 }), "ask"],
      [asking(MANAGERS), "ask"],
      [asking({ reason: "Big" }), "ran"],
    ]) {
      expect(await fate(bank({ ...change, beside: b }).pay({}))).toBe(expected);
    }
  });
});

describe("erasure", () => {
  it("leaves a request that shows nothing, takes no vote and runs nothing", async () => {
    const b = bank({ asks: [{}] });
    const [granted, pending] = [await b.grant({ to: "A" }), await b.request({ to: "B" })];
    expect(await b.gate.erase({ principal: teller.id })).toBe(3);
    expect(await b.gate.approvals.get(pending)).toMatchObject({ erased: true, args: undefined });
    expect(await b.gate.approvals.list({ status: "pending" })).toEqual([]);
    await expect(b.approve(pending)).rejects.toThrow(/erased/);
    expect(await b.request({ to: "A" })).not.toBe(granted);
    expect(await b.verify()).toMatchObject({ ok: true, erased: 3 });
  });

  it("of an approver drops the comment, and keeps the vote", async () => {
    const b = bank({ asks: [{}] });
    const id = await b.request();
    await b.gate.approvals.approve(id, { approver: manager(), comment: "Private" });
    await b.gate.erase({ principal: "manager-1" });
    expect(JSON.stringify(await b.log())).not.toContain("Private");
    expect(await fate(b.pay({}))).toBe("ran");
  });

  it("of an old request does not lift the rejection of a later one", async () => {
    const b = bank({ asks: [{}] });
    await b.request();
    b.time.now += DAY;
    await b.gate.approvals.reject(await b.request(), { approver: manager() });
    expect(await b.gate.erase({ before: new Date(START + 1) })).toBe(1);
    expect(await fate(b.pay({}))).toBe("deny");
  });
});

describe("the list", () => {
  it("filters by status, tenant and approver", async () => {
    const b = bank({ asks: [{ ...MANAGERS, quorum: 2 }] });
    const ids = [];
    for (const [n, tenant] of ["acme", "acme", "acme", "other"].entries()) {
      b.time.now++;
      ids.push(await b.request({ n }, { tenant }));
    }
    const [first, second] = [1, 2].map((n) => manager(n, { tenant: "acme" }));
    await b.approve(ids[1], first);
    await b.gate.approvals.reject(ids[2], { approver: first });
    const list = async (filter) =>
      (await b.gate.approvals.list(filter)).map(({ id }) => ids.indexOf(id));

    expect(await list()).toEqual([0, 1, 2, 3]);
    expect(await list({ status: "pending", limit: 2 })).toEqual([0, 1]);
    expect(await list({ status: "rejected" })).toEqual([2]);
    expect(await list({ status: "pending", approver: first })).toEqual([0]);
    expect(await list({ status: "pending", approver: second })).toEqual([0, 1]);
    expect(await list({ approver: { ...second, roles: [] } })).toEqual([]);
    expect(await b.gate.approvals.get(ids[3], { viewer: first })).toBeUndefined();
    expect(await b.gate.approvals.get("no such id")).toBeUndefined();
    b.time.now = START + DAY + 1;
    expect(await list({ status: "expired" })).toEqual([0]);
    expect(await list({ status: "pending" })).toEqual([1, 3]);
    for (const filter of [{ status: "open" }, { approver: undefined }, { limit: 0 }, { x: 1 }]) {
      await expect(list(filter)).rejects.toThrow(TypeError);
    }
  });

  it("has every request once, over several pages", async () => {
    const b = bank({ asks: [{}] });
    const ids = await Promise.all(Array.from({ length: 450 }, (_, n) => b.request({ n })));
    ids.sort();
    const list = async (filter) => (await b.gate.approvals.list(filter)).map(({ id }) => id);
    expect(await list()).toEqual(ids);
    await b.approve(ids[449]);
    expect(await list({ status: "pending", limit: 201 })).toEqual(ids.slice(0, 201));
    expect(await list({ status: "approved" })).toEqual([ids[449]]);
  });
});
