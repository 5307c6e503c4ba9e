import { randomBytes } from "node:crypto";
import Database from "better-sqlite3";
import { sqliteStore } from "toolwarden/sqlite";
import { expect, onTestFinished, test, vi } from "vitest";
import { heldBytes } from "../../bench/soak.ts";
import { bank, manager } from "../gate/approvals-fixtures.ts";
import { altered, durable, failureOf, open } from "../support/gate.ts";

const MIB = 2 ** 20;
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, i) => make(i)));
const turn = () => new Promise(setImmediate);

/** A store that keeps what it is asked while it is stalled, and does it all once it is back. */
function stalling(store = sqliteStore(":memory:")) {
  let held: (() => void)[] | undefined;
  const methods = ["transact", "get", "now"].map((name) => [
    name,
    async (...args) => {
      if (held) await new Promise<void>((resolve) => held.push(resolve));
      return store[name](...args);
    },
  ]);
  return {
    store: altered(store, Object.fromEntries(methods)),
    stall() {
      held = [];
    },
    asked: () => held.length,
    recover() {
      for (const resume of held) resume();
      held = undefined;
    },
  };
}

/** Time passes only by `timeOut`, so no call times out because the machine is busy. */
function stalled() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  const away = stalling();
  const app = durable([open], { store: away.store });
  onTestFinished(() => void vi.useRealTimers());
  const ran = [];
  const pay = app.gate.wrap(({ id }) => void ran.push(id), { tool: "pay" });
  const timeOut = async () => {
    await turn();
    await vi.advanceTimersByTimeAsync(10_001);
  };
  return { ...app, ...away, ran, pay, timeOut };
}

test("large calls fill the queue by their size, and the room comes back", async () => {
  const { pay, ran, stall, recover, timeOut, verify } = stalled();
  const large = { text: "x".repeat(15 * MIB) };
  const refusals = [];
  stall();
  const calls = times(20, () => pay(large).catch((error) => refusals.push(error.message)));
  await turn();
  expect(refusals).toEqual(Array(2).fill(expect.stringContaining("256 MiB already wait")));
  await timeOut();
  await calls;
  recover();
  await pay({ id: "after" });
  expect(ran).toEqual(["after"]);
  expect(await verify()).toMatchObject({ ok: true, size: 2 });
});

test("a full queue refuses at once, and is empty after one timeout", async () => {
  const { gate, pay, ran, stall, asked, recover, timeOut, verify } = stalled();
  stall();
  // Orders set no timer of their own, and fake timers are slow by the thousand.
  const calls = times(10_000, (id) => failureOf(id < 10 ? pay({ id }) : gate.resume()));
  await new Promise((resolve) => process.nextTick(resolve));
  expect((await failureOf(pay({}))).message).toContain("10000 calls already wait");
  const flushed = failureOf(gate.flush());
  await timeOut();
  await Promise.all([calls, flushed]);
  await turn();
  expect(asked()).toBe(1);
  recover();
  await pay({ id: "after" });
  expect(ran).toEqual(["after"]);
  expect(await verify()).toMatchObject({ ok: true, size: 2 });
});

test("a flush waits behind a full queue, and is not refused", async () => {
  const { gate } = durable([open], { timeoutMs: 60_000 });
  const halts = times(10_000, () => gate.resume());
  await gate.flush();
  expect(await halts).toHaveLength(10_000);
});

test("transactions behind a hung one keep no arguments, and outcomes land once", async () => {
  const { gate, pay, stall, asked, recover, timeOut, log } = stalled();
  const admitted = await times(20, () => gate.bind({ tool: "pay" }).admit({}, {}));
  stall();
  for (const { settle } of admitted) settle({ status: "ran" });
  const before = await heldBytes();
  for (let round = 0; round < 10; round++) {
    const call = failureOf(pay({ text: randomBytes(2 * MIB).toString("hex") })).then(() => {});
    await timeOut();
    await call;
  }
  expect(asked()).toBeGreaterThanOrEqual(10);
  expect((await heldBytes()) - before).toBeLessThan(12 * MIB);
  recover();
  expect((await log()).filter(({ kind }) => kind === "outcome")).toHaveLength(20);
});

test("reads of a hung store end, and only so many wait", async () => {
  const { store, stall, recover } = stalling();
  const { gate } = durable([open], { store, timeoutMs: 50 });
  stall();
  const reads = [gate.limits(), gate.approvals.list()].map(failureOf);
  const more = times(9998, () => failureOf(gate.halts()));
  expect((await failureOf(gate.halts())).message).toContain("10000 reads already wait");
  const errors = [...(await Promise.all(reads)), ...(await more)];
  expect(new Set(errors.map(({ failure }) => failure))).toEqual(new Set(["timeout"]));
  recover();
  expect(await gate.halts()).toEqual([]);
});

test("a call that waits for a vote outlasts a stall", async () => {
  let away: ReturnType<typeof stalling>;
  const alter = (store) => {
    away = stalling(store);
    return away.store;
  };
  const b = bank({ asks: [{}], approvalWaitMs: 50_000, alter });
  const call = b.pay({});
  await expect.poll(() => b.gate.approvals.list(), { timeout: 20_000 }).toHaveLength(1);
  const [{ id }] = await b.gate.approvals.list();
  away.stall();
  await expect.poll(away.asked, { timeout: 20_000 }).toBeGreaterThan(0);
  await bank({ asks: [{}], beside: b }).approve(id, manager());
  away.recover();
  await call;
  expect(b.ran).toHaveLength(1);
});

test("a file that another connection has locked refuses calls, and then serves again", async () => {
  const hasty = bank({ timeoutMs: 50 });
  const other = new Database(hasty.path).exec("BEGIN IMMEDIATE");
  const errors = await times(600, (id) => hasty.refused({ id }));
  expect(new Set(errors.map(({ code }) => code))).toEqual(new Set(["GUARD_FAILED"]));
  expect(hasty.ran).toEqual([]);
  other.close();
  await vi.waitFor(() => hasty.pay({}), { timeout: 20_000 });
  expect(await vi.waitFor(hasty.verify, { timeout: 20_000 })).toMatchObject({ ok: true });
});
