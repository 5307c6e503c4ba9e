// Random histories, played on a real gate and on a plain model of the rules.
import fc from "fast-check";
import { guard, policy, verifyLog } from "toolwarden";
import { sqliteStore } from "toolwarden/sqlite";
import { expect, it } from "vitest";
import { keys, signer } from "../support/gate.ts";
import { iso, START } from "./approvals-fixtures.ts";

const LIFETIME = 100;
const pick = fc.constantFrom;
const few = (item, maxLength) => fc.array(item, { maxLength });
const person = pick("p1", "p2", "m1", "m2");
const tenant = pick("a", "a", "a", "b");

const settings = fc.record({
  over: pick(0, 1, 2),
  quorum: pick(1, 1, 2),
  max: pick(3, 6, 12),
  window: pick(20, 60),
});
const vote = fc.record({
  kind: pick(...Array(8).fill("approve"), "reject", "withdraw"),
  back: pick(1, 1, 2, 3, 5),
  id: person,
  isForeign: pick(...Array(7).fill(false), true),
});
const halt = fc.record({
  kind: pick("halt", "resume", "resume", "resume"),
  scope: pick({}, { tenant: "b" }, { principal: "p2" }),
});
/** All of one step happens in one commit. Amounts are in tenths. */
const step = fc.record({
  wait: pick(0, 0, 0, 1, 1, 9, 10, 19, 20, 40),
  edit: fc.oneof({ weight: 9, arbitrary: pick(undefined) }, settings),
  outcomes: few(fc.record({ which: fc.nat(3), status: pick("ran", "failed", "not-started") }), 2),
  orders: few(fc.oneof({ weight: 5, arbitrary: vote }, halt), 3),
  calls: few(
    fc.record({ principal: pick("p1", "p1", "p1", "p2"), tenant, amount: pick(1, 3, 3, 4) }),
    3,
  ),
});

class Model {
  now = START;
  requests = [];
  charges = new Set();
  halts = new Set();

  constructor(public settings) {}

  status({ isUsed, ended, expires, yes, quorum }) {
    if (isUsed || ended) return isUsed ? "used" : ended;
    if (this.now >= expires) return "expired";
    return yes.size >= quorum ? "approved" : "pending";
  }

  used({ principal, tenant }, at = this.now) {
    return [...this.charges]
      .filter(
        (c) => c.principal === principal && c.tenant === tenant && c.at > at - this.settings.window,
      )
      .reduce((sum, { amount }) => sum + amount, 0);
  }

  call(call) {
    const { over, quorum, max } = this.settings;
    const stops = (scope) => Object.entries(scope).every(([key, id]) => call[key] === id);
    if ([...this.halts].some(stops)) return { fate: "halt" };
    if (call.amount > max) return { fate: "limits" };
    let room = this.now;
    while (this.used(call, room) + call.amount > max) room++;
    if (room > this.now) return { fate: "limits", retryAt: iso(room) };

    let request;
    if (call.amount > over) {
      const name = JSON.stringify([call, quorum]);
      const live = this.requests.filter((each) => each.name === name && this.now < each.expires);
      const find = (status) => live.find((each) => this.status(each) === status);
      request = find("rejected");
      if (request) return { fate: "approvals", request, retryAt: iso(request.expires) };
      request = find("approved");
      if (!request) {
        const fresh = { ...call, name, quorum, yes: new Set(), expires: this.now + LIFETIME };
        if (!find("pending")) this.requests.push(fresh);
        return { fate: "ask", request: find("pending") ?? fresh };
      }
      request.isUsed = true;
    }
    const charge = { ...call, at: this.now };
    this.charges.add(charge);
    const giveBack = () =>
      this.charges.delete(charge) && Object.assign(request ?? {}, { isUsed: false });
    return { fate: request ? "approved" : "allowed", giveBack };
  }

  vote(request, { kind, id, isForeign }) {
    const open = kind === "approve" ? ["pending"] : ["pending", "approved"];
    const isOwn = id === request.principal;
    const may = kind === "withdraw" ? isOwn : !isOwn && !request.yes.has(id);
    if (isForeign || !may || !open.includes(this.status(request))) return "VOTE_REFUSED";
    if (kind === "approve") request.yes.add(id);
    else request.ended = kind === "reject" ? "rejected" : "withdrawn";
    return this.status(request);
  }

  halt({ kind, scope }) {
    return kind === "resume"
      ? this.halts.delete(scope)
      : !this.halts.has(scope) && !!this.halts.add(scope);
  }
}

function policyOf({ over, quorum, max, window }) {
  const approvers = { quorum, expiresIn: `${LIFETIME}ms` };
  const limit = { sum: "args.amount", max: max / 10, per: "principal.id", window: `${window}ms` };
  return policy({
    version: 1,
    rules: [
      { id: "all", allow: "pay" },
      { id: "large", ask: "pay", when: `args.amount > ${over / 10}`, approvers },
    ],
    limits: [{ id: "total", tools: "pay", ...limit }],
  });
}

async function play(first, steps, seen) {
  const model = new Model(first);
  const clock = () => model.now;
  const store = sqliteStore(":memory:", { clock });
  let current = policyOf(first);
  const live = { name: "policy", check: (call, view) => current.check(call, view) };
  const gate = guard([live], { store, signer, clock });
  const tool = gate.bind({ tool: "pay" });
  const running = [];
  let approved = 0;

  async function order(given) {
    const { kind, id, scope } = given;
    if (scope) {
      const expected = model.halt(given);
      return expect(await gate[kind](scope)).toBe(expected);
    }
    const request = model.requests.at(-given.back);
    if (!request) return;
    const expected = model.vote(request, given);
    const who = { id, tenant: given.isForeign ? "c" : request.tenant };
    const done = gate.approvals[kind](
      request.id,
      kind === "withdraw" ? { principal: who } : { approver: who },
    );
    expect(
      await done.then(
        ({ status }) => status,
        ({ code }) => code,
      ),
    ).toBe(expected);
  }

  async function call(given) {
    const { fate, request, retryAt, giveBack } = model.call(given);
    seen.add(fate);
    const attempt = { principal: { id: given.principal }, tenant: given.tenant };
    const answer = await tool.admit({ amount: given.amount / 10 }, attempt).catch((error) => error);
    if (giveBack) {
      expect(answer).toHaveProperty("settle");
      if (fate === "approved") approved++;
      return running.push({ settle: answer.settle, giveBack, fate });
    }
    const { effect, receipt, approval, retryAt: told } = answer.decision ?? {};
    expect([effect === "deny" ? receipt.verdicts.at(-1).guard : effect, told]).toEqual([
      fate,
      retryAt,
    ]);
    if (request) request.id ??= approval.id;
    expect(approval?.id).toBe(request?.id);
  }

  for (const { wait, edit, outcomes, orders, calls } of steps) {
    model.now += wait;
    if (edit) [model.settings, current] = [edit, policyOf(edit)];
    for (const { which, status } of outcomes) {
      const [ended] = running.splice(which % running.length, 1);
      ended?.settle({ status });
      if (status === "not-started" && ended?.giveBack()) seen.add(`${ended.fate}, given back`);
    }
    await Promise.all([...orders.map(order), ...calls.map(call)]);
  }

  for (const { settle } of running) settle({ status: "ran" });
  await gate.halt({ agent: "none" });
  for (const status of ["pending", "approved", "rejected", "withdrawn", "expired", "used"]) {
    const expected = model.requests.filter((each) => model.status(each) === status);
    if (expected.length > 0) seen.add(`left ${status}`);
    const ids = (requests) => requests.map(({ id }) => id).sort();
    expect(ids(await gate.approvals.list({ status }))).toEqual(ids(expected));
  }
  expect(await verifyLog(store, { publicKeys: [keys.publicKey] })).toMatchObject({
    ok: true,
    approved,
  });
  await gate.close();
}

it("decides as the model does, and leaves a log that verifies", async () => {
  const seen = new Set();
  const history = fc.array(step, { maxLength: 40, size: "max" });
  await fc.assert(
    fc.asyncProperty(settings, history, (first, steps) => play(first, steps, seen)),
    { seed: 4, numRuns: 100 },
  );
  // Six fates of a call, two kinds of giving back and six statuses: the histories reach them all.
  expect(seen.size).toBe(14);
});
