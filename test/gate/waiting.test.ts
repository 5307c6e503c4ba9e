import { getEventListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { allow } from "toolwarden";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { altered, durable, keys, never } from "../support/gate.ts";
import { start } from "../support/process.ts";
import { bank, DAY, fate, HOUR, manager, teller } from "./approvals-fixtures.ts";

const WAITS = { asks: [{}], approvalWaitMs: HOUR };

function pending({ gate }) {
  const first = async () => (await gate.approvals.list({ status: "pending" }))[0]?.id;
  return vi.waitUntil(first, { timeout: 30_000, interval: 5 });
}

describe("a call with approvalWaitMs", () => {
  it("runs after a vote on another connection, however far past timeoutMs", async () => {
    const b = bank({ ...WAITS, timeoutMs: 500 });
    const { signal } = new AbortController();
    const call = fate(b.pay({}, { signal }));
    const id = await pending(b);
    await sleep(550);
    await bank({ beside: b }).approve(id);
    expect(await call).toBe("ran");
    expect((await b.log()).map((r) => r.effect ?? r.kind).join()).toBe("ask,vote,allow,outcome");
    expect(getEventListeners(signal, "abort")).toEqual([]);
  });

  const asked = (status) => ({ code: "APPROVAL_REQUIRED", approval: { status } });
  it.each([
    [
      "a rejection",
      ({ gate, id }) => gate.approvals.reject(id, { approver: manager() }),
      { code: "TOOL_DENIED" },
    ],
    [
      "a halt before the vote",
      ({ gate, id, approve }) => gate.halt().then(() => approve(id)),
      { code: "TOOL_DENIED" },
    ],
    [
      "a withdrawal",
      ({ gate, id }) => gate.approvals.withdraw(id, { principal: teller }),
      asked("withdrawn"),
    ],
    ["expiry", ({ time }) => Object.assign(time, { now: time.now + DAY }), asked("expired")],
    ["an abort", ({ controller }) => controller.abort(), { failure: "aborted" }],
    ["close()", ({ gate }) => gate.close(), asked("pending")],
  ])("ends with %s", async (_, end, expected) => {
    const b = bank(WAITS);
    const controller = new AbortController();
    const error = b.refused({}, { signal: controller.signal });
    await end({ ...b, controller, id: await pending(b) });
    expect([await error, b.ran]).toMatchObject([expected, []]);
  });

  it.each([20, 0])("gives up after the tool's own %i ms, and keeps the request", async (ms) => {
    const b = bank({ ...WAITS, tool: { approvalWaitMs: ms } });
    await b.grant();
    expect(await fate(b.pay({}))).toBe("ran");
  });

  it("waits out a store that is away", async () => {
    const away = vi.fn(() => Promise.reject(new Error("Away")));
    const now = (store) => () => (away.mock.calls.length < 3 ? away() : store.now());
    const b = bank({ ...WAITS, alter: (store) => altered(store, { now: now(store) }) });
    const [call, desk] = [fate(b.pay({})), bank({ beside: b })];
    await desk.approve(await pending(desk));
    expect([await call, away.mock.calls.length]).toEqual(["ran", 3]);
  });

  it("asks anew if its facts changed meanwhile", async () => {
    let order = "open";
    const b = bank({ ...WAITS, facts: { pay: () => ({ order }) } });
    const call = fate(b.pay({}));
    const id = await pending(b);
    order = "shipped";
    await b.approve(id);
    await b.approve(await pending(b));
    expect([await call, await b.status(id)]).toEqual(["ran", "approved"]);
  });

  it("asks anew if the same call elsewhere used the approval", async () => {
    const b = bank(WAITS);
    const call = fate(b.pay({}));
    const [id, other] = [await pending(b), bank({ asks: [{}], beside: b })];
    await Promise.all([other.approve(id), other.pay({})]);
    await b.approve(await Promise.race([pending(b), call]));
    expect([await call, await b.verify()]).toMatchObject(["ran", { ok: true, approved: 2 }]);
  });

  it("keeps its process alive, which exits once it is done", async () => {
    const desk = durable();
    const env = { TOOLWARDEN_KEY: keys.privateKey };
    const { child, done } = start("test/gate/waiting-worker.ts", [desk.path], { env });
    onTestFinished(() => void child.kill());
    const id = await pending(desk);
    await sleep(200);
    await desk.gate.approvals.approve(id, { approver: manager() });
    expect(await done).toMatchObject({ status: 0, stdout: "paid\n" });
    expect((await desk.log()).at(-1)).toMatchObject({ kind: "outcome", status: "ran" });
  });
});

describe("view.untimed", () => {
  const waiting = (check, options) =>
    bank({
      guards: [{ name: "person", check: (_, view) => check(view) }],
      timeoutMs: 300,
      ...options,
    });

  it("stops the timeout until the last answer is in", async () => {
    const b = waiting((view) =>
      Promise.all([10, 400].map((ms) => view.untimed(sleep(ms)))).then(allow),
    );
    expect(await fate(b.pay({}))).toBe("ran");
  });

  it("does not stop the abort signal", async () => {
    const b = waiting((view) => view.untimed(never()));
    expect((await b.refused({}, { signal: AbortSignal.timeout(10) })).failure).toBe("aborted");
  });

  it.each([
    ["after the answer", (view) => view.untimed(sleep(5)).then(never)],
    ["after the guard stops waiting", (view) => Promise.race([view.untimed(never()), allow()])],
    ["when the guard is done", (view) => setImmediate(() => view.untimed(never())) && allow()],
  ])("leaves the timeout running %s", async (_, check) => {
    const b = waiting(check, { onDecision: never, timeoutMs: 100 });
    expect((await b.refused()).failure).toBe("timeout");
  });
});
