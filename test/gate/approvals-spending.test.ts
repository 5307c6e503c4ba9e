// When an approval and a charge are spent, and when they come back.
import { allow, ask, deny } from "toolwarden";
import { describe, expect, it, vi } from "vitest";
import { altered, failureOf, signer } from "../support/gate.ts";
import { bank, DAY, fate, rules, teller } from "./approvals-fixtures.ts";

const BOTH = { asks: [{}], limits: [{ max: 5 }] };

describe("a call that never started", () => {
  const abort = (controller) => controller.abort();

  it.each([
    ["onDecision fails", "report", () => Promise.reject(new Error("Away")), "report"],
    ["it is aborted in onDecision", "report", abort, "aborted"],
    ["its input changes", "report", (_, args) => Object.assign(args, { more: 1 }), "changed"],
    ["its commit lands after it gave up", "sign", abort, "aborted"],
    ["it gives up while the store is read", "read", abort, "aborted"],
    ["the signer fails", "sign", () => Promise.reject(new Error("Away")), "signer"],
  ])("spends nothing when %s", async (_, step, trouble, failure) => {
    const [controller, args] = [new AbortController(), {}];
    let due: string | undefined;
    const at = async (now) => {
      if (due !== now) return;
      due = undefined;
      await trouble(controller, args);
      await new Promise(setImmediate);
    };
    const b = bank({
      ...BOTH,
      onDecision: () => at("report"),
      signer: { ...signer, sign: (bytes) => at("sign").then(() => signer.sign(bytes)) },
      alter: (store) => {
        const entriesAt = (indexes) => at("read").then(() => store.entriesAt(indexes));
        const transact = (work, ms) =>
          store.transact((reader, now) => work(altered(reader, { entriesAt }), now), ms);
        return altered(store, { transact });
      },
    });
    const id = await b.grant();
    due = step;
    expect(await b.refused(args, { signal: controller.signal })).toMatchObject({ failure });
    await b.gate.flush();
    expect([await b.status(id), await b.used(), b.ran]).toEqual(["approved", 0, []]);
    expect(await b.gate.approvals.list({ status: "approved" })).toHaveLength(1);
    expect([await fate(b.pay({})), await fate(b.pay({}))]).toEqual(["ran", "ask"]);
    expect([await b.used(), (await b.verify()).ok]).toEqual([1, true]);
  });
});

describe("both stay spent", () => {
  it("when the tool throws", async () => {
    const b = bank(BOTH);
    const id = await b.grant();
    await failureOf(b.gate.wrap(() => Promise.reject(new Error("Mine")), { tool: "pay" })({}));
    expect([await b.status(id), await b.used()]).toEqual(["used", 1]);
  });

  it("when the commit's fate is unknown, and the tool does not run", async () => {
    const b = bank(BOTH);
    const id = await b.grant();
    const cut = (store) => (work, ms) =>
      store.transact(work, ms).then(() => Promise.reject(new Error("Cut")));
    const other = bank({ ...BOTH, beside: b, alter: (s) => altered(s, { transact: cut(s) }) });
    expect((await other.refused()).failure).toBe("store");
    expect([await b.status(id), await b.used(), other.ran]).toEqual(["used", 1, []]);
  });
});

describe("a retry under the host's key", () => {
  const key = (call) => call.context?.key;
  const admit = (b, context, more) =>
    b.gate.bind({ tool: "pay", key, ...more }).admit({}, { context });

  it("is charged once, and the key does nothing for another call", async () => {
    const b = bank({ limits: [{ max: 2 }], tool: { key } });
    const fates = [];
    for (const [n, key] of ["1a", "1a", "2a", "1a", "3a", "1b"]) {
      fates.push(await fate(b.pay({ n }, { key })));
    }
    expect(fates).toEqual(["ran", "ran", "ran", "ran", "deny", "deny"]);
  });

  it.each([
    ["1d", DAY],
    [{ calendar: "day", zone: "UTC" }, DAY / 2],
  ])("is charged again once its charge has left the window %j", async (window, left) => {
    const b = bank({ limits: [{ max: 1, window }], tool: { key } });
    const steps = [];
    const waits = [0, left - 1, 1, 0, 0, DAY, 0];
    for (const [i, key] of [..."aaaabba"].entries()) {
      b.time.now += waits[i];
      steps.push(`${await fate(b.pay({}, { key }))} ${await b.used()}`);
    }
    expect(steps.join()).toBe("ran 1,ran 1,ran 1,ran 1,deny 1,ran 1,deny 1");
  });

  it("pays the difference when its facts raise the amount", async () => {
    const facts = { pay: (call) => ({ total: call.context.total }) };
    const b = bank({ limits: [{ sum: "facts.total", max: 10 }], tool: { key }, facts });
    const steps = [];
    for (const total of [4, 3, 7, 7, 11]) {
      steps.push(`${await fate(b.pay({}, { key: "a", total }))} ${await b.used()}`);
    }
    expect(steps).toEqual(["ran 4", "ran 4", "ran 7", "ran 7", "deny 7"]);
  });

  it.each([
    ["not-started", "not-started", 0],
    ["not-started", "ran", 1],
    ["ran", "not-started", 1],
  ])("after %s and %s leaves %i charged", async (one, other, used) => {
    const b = bank({ limits: [{ max: 1 }] });
    const attempts = [await admit(b, { key: "a" }), await admit(b, { key: "a" })];
    for (const [i, status] of [one, other].entries()) attempts[i].settle({ status });
    expect(await b.used()).toBe(used);
  });

  it.each([
    [true, "a", 0, "ran"],
    [true, "b", 0, "ask"],
    [true, undefined, 0, "ask"],
    [true, "a", DAY, "ask"],
    [false, "a", 0, "ask"],
  ])("idempotent %s, key %s, %i ms later: %s", async (idempotent, again, wait, expected) => {
    const b = bank({ ...BOTH, tool: { key, idempotent } });
    await b.grant();
    await b.pay({}, { key: "a" });
    b.time.now += wait;
    expect(await fate(b.pay({}, { key: again }))).toBe(expected);
    expect((await b.verify()).ok).toBe(true);
  });

  it("has no right to an approval that it gave back and another key used", async () => {
    const b = bank({ ...BOTH, tool: { key, idempotent: true } });
    await b.grant();
    await b.pay({}, { key: "a" });
    b.time.now += DAY;
    await b.grant();
    (await admit(b, { key: "a" }, { idempotent: true })).settle({ status: "not-started" });
    expect(await fate(b.pay({}, { key: "b" }))).toBe("ran");
    expect(await fate(b.pay({}, { key: "a" }))).toBe("ask");
  });
});

describe("looking ahead", () => {
  it("preview records nothing, prepare opens one request, and neither spends", async () => {
    const onDecision = vi.fn();
    const b = bank({ ...BOTH, onDecision });
    const preview = () => b.gate.preview({ tool: "pay", args: {}, principal: teller });
    const prepare = () => b.gate.bind({ tool: "pay" }).prepare({}, {});
    expect(await preview()).toEqual({ effect: "ask", reason: expect.any(String) });
    expect(await b.log()).toEqual([]);

    const { approval } = await prepare();
    for (const look of [prepare, preview]) {
      expect(await look()).toMatchObject({ effect: "ask", approval });
    }
    await b.approve(approval.id);
    for (const look of [prepare, preview]) expect((await look()).effect).toBe("allow");
    expect([(await b.log()).length, onDecision.mock.calls.length]).toEqual([2, 1]);
    expect([await b.status(approval.id), await b.used()]).toEqual(["approved", 0]);
    expect(await fate(b.pay({}))).toBe("ran");
  });

  it("parallel prepares share a request", async () => {
    const bound = bank(BOTH).gate.bind({ tool: "pay" });
    const [one, other] = await Promise.all([bound.prepare({}, {}), bound.prepare({}, {})]);
    expect(one.approval.id).toBe(other.approval.id);
  });
});

describe("a guard that reads view.approved", () => {
  const watching = (before, after, seen = []) => ({
    name: "watcher",
    check: (_, { approved }) => seen.push(approved) && (approved ? after : before),
  });

  it("is asked again once an approval is ready, and allowing spends it", async () => {
    const seen = [];
    const b = bank({ guards: [watching(ask(), allow(), seen)] });
    const id = await b.grant();
    expect([await fate(b.pay({})), await fate(b.pay({}))]).toEqual(["ran", "ask"]);
    expect([seen, await b.status(id)]).toEqual([[false, false, true, false], "used"]);
    expect(await b.verify()).toMatchObject({ ok: true, approved: 1 });
  });

  it("can still deny, which spends nothing", async () => {
    const b = bank({ guards: [rules(BOTH), watching(allow(), deny("Too late"))] });
    const id = await b.grant();
    expect([await fate(b.pay({})), await b.status(id), await b.used()]).toEqual([
      "deny",
      "approved",
      0,
    ]);
  });

  it("is not passed by a vote that lands just before the commit", async () => {
    const guards = [watching(ask(), deny("Too late"))];
    const b = bank({ guards });
    const id = await b.request();
    const late = (store) => (work, ms) => b.approve(id).then(() => store.transact(work, ms));
    const other = bank({ guards, beside: b, alter: (s) => altered(s, { transact: late(s) }) });
    expect((await other.refused()).approval).toMatchObject({ id, status: "approved" });
  });
});
