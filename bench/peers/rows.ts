// The race against peers. Each export is a part of the benchmark.
import { type ChildProcess, fork } from "node:child_process";
import { generateKeyPair, policy, postgresStore, sqliteStore } from "../calls.ts";
import { fill } from "../fill.ts";
import { heading, scratchFile } from "../measure.ts";
import { casbin, casl, cedar, microsoft } from "./engines.ts";
import {
  byHandOnPostgres,
  byHandOnSqlite,
  casesOf,
  microsoftAudited,
  oursDurable,
  oursInMemory,
} from "./guarded.ts";
import { type Course, type Racer, race, type Turn } from "./race.ts";
import { caller, checker, type Guarded } from "./racers.ts";
import { type Translated, WORKLOADS } from "./rules.ts";
import type { Order } from "./worker.ts";

// Tests carry no annotations, so the compiler must not follow this import.
const POSTGRES = new URL("../../test/support/postgres.ts", import.meta.url).href;
const LEGEND = "A ratio is that row's time over the first row's. * is not held against the target.";
const ON_DISK: Course = { clock: "wall", turns: 13, turnMs: 150, warmMs: 3000 };

const aside = (racer: Racer): Racer => ({ ...racer, isAside: true });
const onSqlite = (workload: Translated, path = scratchFile()): Guarded =>
  oursDurable(workload, () => sqliteStore(path));

export async function check(): Promise<void> {
  heading(`A policy's check, in CPU time. ${LEGEND}`);
  for (const workload of WORKLOADS) {
    for (const rules of [10, 100, 1000]) {
      const cases = casesOf(workload, rules);
      const denied = Math.round(
        (100 * cases.filter((one) => !one.isAllowed).length) / cases.length,
      );
      const ours = policy(workload.policyOf(rules));
      await race(
        `${workload.name}, ${rules} rules, ${denied}% denied`,
        { clock: "cpu", turns: 11, turnMs: 15, warmMs: 250, target: 2 },
        [
          checker("toolwarden", cases, (job) => ours.check(job).effect === "allow"),
          checker("casbin", cases, await casbin(workload, rules)),
          checker("Cedar", cases, cedar(workload, rules)),
          checker("Microsoft", cases, microsoft(workload, rules)),
          aside(checker("CASL", cases, casl(workload, rules))),
        ],
      );
    }
  }
}

export async function guarded(): Promise<void> {
  heading(`A guarded call with onDecision and no store, in CPU time. ${LEGEND}`);
  for (const workload of WORKLOADS) {
    const cases = casesOf(workload);
    await race(workload.name, { clock: "cpu", turns: 15, turnMs: 50, warmMs: 1200, target: 2 }, [
      caller("toolwarden", cases, 1, oursInMemory(workload)),
      caller("Microsoft, keeping 10 entries", cases, 1, microsoftAudited(workload, 10)),
      caller("Microsoft, keeping all", cases, 1, microsoftAudited(workload, Infinity)),
      caller("Microsoft, keeping 10,000 (default)", cases, 1, microsoftAudited(workload)),
    ]);
  }
}

export async function durable(): Promise<void> {
  heading(`A durable, signed call on SQLite, one at a time. ${LEGEND}`);
  for (const workload of WORKLOADS) {
    const cases = casesOf(workload);
    // Back to back, an outcome shares the next call's commit. Calls that are far apart pay for both.
    const tools = onSqlite(workload);
    const apart: Guarded = { ...tools, call: (job) => tools.call(job).finally(tools.flush) };
    await race(workload.name, { ...ON_DISK, turnMs: 100, target: 1 }, [
      caller("toolwarden", cases, 1, onSqlite(workload)),
      caller("by hand", cases, 1, byHandOnSqlite(workload, scratchFile())),
      aside(caller("toolwarden, flushing each call", cases, 1, apart)),
    ]);
  }
}

export async function burst(): Promise<void> {
  heading("A durable, signed call on SQLite, 64 at once");
  for (const workload of WORKLOADS) {
    const cases = casesOf(workload);
    await race(workload.name, { ...ON_DISK, target: 8 }, [
      caller("toolwarden", cases, 64, onSqlite(workload)),
      caller("by hand", cases, 64, byHandOnSqlite(workload, scratchFile())),
    ]);
  }
}

export async function pool(): Promise<void> {
  heading("A durable, signed call on PostgreSQL, 64 at once. CPU is the client's alone");
  const server = await (await import(POSTGRES)).startPostgres();
  const fresh = async (): Promise<string> => (await server.freshDatabase()).url;
  try {
    for (const workload of WORKLOADS) {
      const [cases, url] = [casesOf(workload), await fresh()];
      await race(workload.name, { ...ON_DISK, turns: 9, target: 2 }, [
        caller(
          "toolwarden",
          cases,
          64,
          oursDurable(workload, () => postgresStore(url)),
        ),
        caller(
          "by hand, a pool of 10",
          cases,
          64,
          await byHandOnPostgres(workload, await fresh(), 10),
        ),
        caller(
          "by hand, a pool of 64",
          cases,
          64,
          await byHandOnPostgres(workload, await fresh(), 64),
        ),
      ]);
    }
  } finally {
    await server.stop();
  }
}

export async function million(): Promise<void> {
  const path = scratchFile();
  const { receipts } = await fill(sqliteStore(path), Number(process.env.BENCH_RECEIPTS ?? 1e6));
  heading(`A durable call with ${receipts.toLocaleString("en-US")} receipts in the log`);
  for (const workload of WORKLOADS) {
    for (const atOnce of [1, 64]) {
      const cases = casesOf(workload);
      await race(`${workload.name}, ${atOnce} at once`, { ...ON_DISK, target: 1 / 1.3 }, [
        // Part `audit` verifies a log of this size.
        caller("the full log", cases, atOnce, { ...onSqlite(workload, path), count: undefined }),
        caller("a log that starts empty", cases, atOnce, onSqlite(workload)),
      ]);
    }
  }
}

export async function processes(): Promise<void> {
  const workers = Array.from({ length: 4 }, () => fork(new URL("worker.ts", import.meta.url)));
  heading(`${workers.length} processes on one SQLite file`);
  const tell = (worker: ChildProcess, order: Order): Promise<Turn> => {
    worker.send(order);
    return answerOf(worker);
  };
  const team = async (name: string, atOnce: number, privateKey?: string): Promise<Racer> => {
    const path = scratchFile();
    for (const worker of workers) await tell(worker, { path, open: { atOnce, privateKey } });
    const all = (order: Order): Promise<Turn[]> =>
      Promise.all(workers.map((worker) => tell(worker, order)));
    return {
      name,
      turn: async (turnMs) => together(await all({ path, turnMs })),
      close: async () => void (await all({ path, close: true })),
    };
  };
  try {
    await Promise.all(workers.map(answerOf));
    for (const atOnce of [1, 16]) {
      await race(
        `payments, ${atOnce} at once in each`,
        { ...ON_DISK, turns: 5, turnMs: 400, warmMs: 2000 },
        [
          await team("toolwarden", atOnce, generateKeyPair("bench").privateKey),
          await team("by hand", atOnce),
        ],
      );
    }
  } finally {
    for (const worker of workers) worker.kill();
  }
}

function together(turns: Turn[]): Turn {
  return {
    calls: turns.reduce((sum, turn) => sum + turn.calls, 0),
    cpu: turns.reduce((sum, turn) => sum + turn.cpu, 0),
    wall: Math.max(...turns.map((turn) => turn.wall)),
    latencies: turns.flatMap((turn) => turn.latencies),
    delays: turns.flatMap((turn) => turn.delays),
  };
}

function answerOf(worker: ChildProcess): Promise<Turn> {
  return new Promise((resolve, reject) => {
    const fail = (): void => reject(new Error("A worker failed"));
    worker.once("exit", fail).once("message", (turn: Turn) => {
      worker.off("exit", fail);
      resolve(turn);
    });
  });
}
