// Tools behind a guard: ours, Microsoft's, and what a team would write by hand.
import { generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { AuditLogger } from "@microsoft/agent-governance-sdk";
import Database from "better-sqlite3";
import pg from "pg";
import {
  type GateOptions,
  guard,
  policy,
  type Signer,
  type Store,
  ToolDeniedError,
  verifyLog,
} from "../calls.ts";
import { type Job, signer, toolsOf } from "../workload.ts";
import { casl, microsoft } from "./engines.ts";
import type { Case, Guarded } from "./racers.ts";
import type { Translated } from "./rules.ts";

export const RULES = 100;

const instant = async (_: object): Promise<string> => "done";
/** Yields once, as a tool with any I/O does. Else a synchronous store would never let a timer fire. */
const yielding = (_: object): Promise<string> => setImmediate("done");

class Denied extends Error {}
const isDenial = (error: unknown): boolean => error instanceof Denied;

export function casesOf(workload: Translated, rules = RULES): Case[] {
  const { check } = policy(workload.policyOf(rules));
  return workload
    .jobsFor(rules, 2048)
    .map((job) => ({ job, isAllowed: check(job).effect === "allow" }));
}

function ours(
  workload: Translated,
  execute: (args: object, job: Job) => Promise<string>,
  options: GateOptions<Job>,
): Guarded {
  const gate = guard([policy(workload.policyOf(RULES))], {
    ...options,
    identify: ({ principal }: Job) => ({ principal }),
  });
  const tools = new Map(toolsOf(RULES).map((tool) => [tool, gate.wrap(execute, { tool })]));
  return {
    call: (job) => tools.get(job.tool)?.(job.args, job) as Promise<string>,
    isDenial: (error) => error instanceof ToolDeniedError,
    flush: () => gate.flush(),
    close: () => gate.close(),
  };
}

export function oursInMemory(workload: Translated): Guarded {
  return ours(workload, instant, { onDecision() {} });
}

export function oursDurable(
  workload: Translated,
  open: () => Store,
  key: Signer = signer,
): Guarded {
  return {
    ...ours(workload, yielding, { store: open(), signer: key }),
    async count() {
      const store = open();
      const result = await verifyLog(store, { publicKeys: [key.publicKey] });
      await store.close();
      if (!result.ok) throw new Error(result.damage.message);
      return result.size;
    },
  };
}

/** Once the logger is full it copies all of its entries on each call, so a small one is faster. */
export function microsoftAudited(workload: Translated, maxEntries?: number): Guarded {
  const allows = microsoft(workload, RULES);
  const logger = new AuditLogger({ maxEntries });
  return {
    isDenial,
    async call(job) {
      const decision = allows(job) ? "allow" : "deny";
      logger.log({ agentId: job.principal.id, action: job.tool, decision });
      if (decision === "deny") throw new Denied("Denied by policy");
      return await instant(job.args);
    },
  };
}

/** CASL, then a signed receipt before the tool and another after. No chain, tree or index. */
function byHand(
  workload: Translated,
  insert: (receipt: string, signature: Buffer) => unknown,
): Guarded {
  const allows = casl(workload, RULES);
  const { privateKey } = generateKeyPairSync("ed25519");
  const record = (fields: object): unknown => {
    const receipt = JSON.stringify(fields);
    return insert(receipt, sign(null, Buffer.from(receipt), privateKey));
  };
  return {
    isDenial,
    async call(job) {
      const [id, isAllowed] = [randomUUID(), allows(job)];
      await record({ id, time: Date.now(), isAllowed, ...job });
      if (!isAllowed) throw new Denied("Denied by policy");
      const result = await yielding(job.args);
      await record({ id, time: Date.now(), outcome: "ok" });
      return result;
    },
  };
}

export function byHandOnSqlite(workload: Translated, path: string): Guarded {
  const db = new Database(path, { timeout: 60_000 });
  db.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
    CREATE TABLE IF NOT EXISTS receipts (receipt TEXT NOT NULL, signature BLOB NOT NULL)`);
  const insert = db.prepare("INSERT INTO receipts VALUES (?, ?)");
  return {
    ...byHand(workload, (receipt, signature) => insert.run(receipt, signature)),
    async count() {
      const count = db.prepare("SELECT count(*) FROM receipts").pluck().get();
      db.close();
      return Number(count);
    },
  };
}

export async function byHandOnPostgres(
  workload: Translated,
  url: string,
  max: number,
): Promise<Guarded> {
  const pool = new pg.Pool({ connectionString: url, max, idleTimeoutMillis: 0 });
  await pool.query("CREATE TABLE receipts (receipt text NOT NULL, signature bytea NOT NULL)");
  const text = "INSERT INTO receipts VALUES ($1, $2)";
  return {
    ...byHand(workload, (...values) => pool.query({ name: "insert", text, values })),
    async count() {
      const { rows } = await pool.query("SELECT count(*) FROM receipts");
      // The server may stop while these connections are still closing.
      await pool.on("error", () => {}).end();
      return Number(rows[0].count);
    },
  };
}
