// Drives worker processes on one store, and checks what they did against its log.
import { readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { verifyLog } from "toolwarden";
import { expect, onTestFinished } from "vitest";
import { failureOf, keys, readLog } from "../support/gate.ts";
import { start } from "../support/process.ts";
import { ledgerIn, MANAGER, MAX, openApp } from "./app.ts";

const PATIENCE_MS = 30_000;

export function startWorker() {
  const { child, done } = start("test/races/worker.ts");
  const waiting = [];
  createInterface(child.stdout).on("line", (line) => {
    const [id, answer] = JSON.parse(line);
    waiting[id](answer);
  });
  child.stdin.on("error", () => {});
  const ended = () => done.then(({ stderr }) => Promise.reject(new Error(`It ended: ${stderr}`)));
  return {
    pid: child.pid,
    send(...command) {
      const answer = new Promise((resolve) => {
        child.stdin.write(`${JSON.stringify([waiting.push(resolve) - 1, ...command])}\n`);
      });
      return Promise.race([answer, ended()]);
    },
    kill() {
      child.kill("SIGKILL");
      return done;
    },
  };
}

export function countOf(outcomes) {
  const counts = {};
  for (const outcome of outcomes.flat()) counts[outcome] = (counts[outcome] ?? 0) + 1;
  return counts;
}

export async function until(what, holds) {
  const end = Date.now() + PATIENCE_MS;
  while (!(await holds())) {
    if (Date.now() > end) throw new Error(`Waited in vain until ${what}`);
    await sleep(10);
  }
}

/** The workers all open the store at once, so they race to set it up too. */
export async function openRace(workers, { folder, location, timeoutMs = PATIENCE_MS }) {
  const options = { folder, location, timeoutMs, privateKey: keys.privateKey };
  const all = (...command) => Promise.all(workers.map((worker) => worker.send(...command)));
  const ledger = () =>
    readFileSync(ledgerIn(folder), "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  writeFileSync(ledgerIn(folder), "");
  await all("open", options);
  const { gate, store } = openApp({ ...options, timeoutMs: PATIENCE_MS });
  onTestFinished(() => Promise.all([all("close"), gate.close()]));
  const seen = async (outcome) => (await all("seen")).map((counts) => counts[outcome] ?? 0);

  return {
    all,
    gate,
    ledger,
    seen,
    log: () => readLog(store),

    async approve(args) {
      const { approval } = await failureOf(gate.wrap(() => {}, { tool: "wire" })(args));
      await gate.approvals.approve(approval.id, { approver: MANAGER });
    },

    /** Waits until, from now on, every worker has run a call, and both tools have run. */
    async progress() {
      const from = ledger().length;
      await until("all workers and both tools ran", async () => {
        await all("seen");
        const ran = new Set(
          ledger()
            .slice(from)
            .flatMap(({ pid, tool }) => [pid, tool]),
        );
        return [...workers.map(({ pid }) => pid), "pay", "wire"].every((each) => ran.has(each));
      });
    },

    /** Swaps a worker for a new one, with `kill -9`. */
    async replace(index, successor) {
      expect(await workers[index].kill()).toMatchObject({ status: null, stderr: "" });
      workers[index] = successor;
      await successor.send("open", options);
      await successor.send("load");
    },

    /** Ends the load, and checks what must hold whatever happened. */
    async audit() {
      await all("close");
      const log = await readLog(store);
      const verification = await verifyLog(store, { publicKeys: [keys.publicKey] });
      expect(verification).toMatchObject({ ok: true });
      reconcile(ledger(), log);
      return log;
    },
  };
}

/** The calls that were allowed, each with the status of its outcome if it has one. */
export function allowedIn(log) {
  const outcomes = log.filter(({ kind }) => kind === "outcome");
  const statuses = new Map(outcomes.map(({ decision, status }) => [decision, status]));
  expect(statuses.size, "one outcome to a call").toBe(outcomes.length);
  return log
    .filter(({ effect }) => effect === "allow")
    .map(({ id, tool, kept }) => ({ tool, args: kept.args, status: statuses.get(id) }));
}

function reconcile(ledger, log) {
  const spent = allowedIn(log).filter(({ status }) => status !== "not-started");
  const idsOf = (calls) => new Set(calls.map(({ args }) => args.id));
  const [ran, receipted] = [idsOf(ledger), idsOf(spent)];
  const unreceipted = [...ran].filter((id) => !receipted.has(id));
  const invented = spent.filter(({ status, args }) => status === "ran" && !ran.has(args.id));
  expect({ unreceipted, invented }).toEqual({ unreceipted: [], invented: [] });

  // Each wire had one vote at most, and each payment has an id of its own.
  expect(ran.size, "no call ran twice").toBe(ledger.length);
  expect(receipted.size, "no approval was spent twice").toBe(spent.length);

  // A call whose fate is unknown counts too, since it may have run.
  const totals = new Map();
  for (const { args } of spent.filter(({ tool }) => tool === "pay")) {
    totals.set(args.account, (totals.get(args.account) ?? 0) + args.amount);
  }
  expect([...totals].filter(([, total]) => total > MAX)).toEqual([]);
}
