import { setTimeout as sleep } from "node:timers/promises";
import type Database from "better-sqlite3";
import {
  assertKnownFormat,
  type KeyRange,
  type Row,
  type Store,
  type StoredEntry,
  StoreError,
  type StoreReader,
  type Writes,
} from "../gate/store.ts";
import { isBusy, openDatabase } from "./sqlite-file.ts";

export interface SqliteOptions {
  /** Open an existing store, and change nothing in it. */
  readOnly?: boolean;
  /** Epoch milliseconds, for tests. */
  clock?(): number;
}

const READ_TIMEOUT_MS = 5000;
const PAGE_BYTES = 8 * 1024 * 1024;
const ENTRIES = 'SELECT position AS "index", receipt, details, nodes FROM receipts';

/** A store in one SQLite file, which several processes on one machine may share. */
export function sqliteStore(path: string, options: SqliteOptions = {}): Store {
  return new SqliteStore(openDatabase(path, options.readOnly ?? false), options.clock);
}

class SqliteStore implements Store {
  readonly #db: Database.Database;
  readonly #sql: ReturnType<typeof prepare>;
  /** Transactions on this connection take turns. */
  #turn: Promise<unknown> = Promise.resolve();

  constructor(
    db: Database.Database,
    private readonly clock = () => Date.now(),
  ) {
    this.#db = db;
    this.#sql = prepare(db);
  }

  // A transaction writes only in its last, synchronous step, so these never see uncommitted rows.
  get(keys: readonly string[]): Promise<(string | undefined)[]> {
    return whenFree(() => keys.map((key) => this.#sql.get.get(key)));
  }

  scan(ranges: readonly KeyRange[]): Promise<Row[][]> {
    return whenFree(() => ranges.map(({ from, to, limit }) => this.#sql.scan.all(from, to, limit)));
  }

  entriesAt(indexes: readonly number[]): Promise<(StoredEntry | undefined)[]> {
    return whenFree(() => indexes.map((index) => this.#sql.entry.get(index)));
  }

  async now(): Promise<number> {
    return this.clock();
  }

  nodes(indexes: readonly number[]): Promise<(Buffer | undefined)[]> {
    return whenFree(() => indexes.map((index) => this.#sql.nodes.get(index)));
  }

  entries(from: number, limit: number): Promise<StoredEntry[]> {
    return whenFree(() => {
      const page: StoredEntry[] = [];
      let bytes = 0;
      for (const entry of this.#sql.entries.iterate(from, limit)) {
        page.push(entry);
        bytes += entry.details?.length ?? 0;
        if (bytes > PAGE_BYTES) break;
      }
      return page;
    });
  }

  transact(
    work: (reader: StoreReader, now: number) => Promise<Writes>,
    timeoutMs: number,
  ): Promise<void> {
    return this.#inTurn(async () => {
      await whenFree(() => this.#sql.begin.run(), timeoutMs);
      try {
        // A newer release may have migrated the file since this process opened it.
        assertKnownFormat(this.#sql.format.get() ?? 0, this.#db.name);
        this.#write(await work(this, this.clock()));
      } finally {
        if (this.#db.inTransaction) this.#sql.rollback.run();
      }
    });
  }

  /** Freed space is zeroed as it is freed, but the journal keeps old copies of pages. */
  async scrub(): Promise<void> {
    // Rebalancing leaves stray copies of keys on live pages. Emptying the table zeroes them all.
    const rewrite = this.#db.transaction(() =>
      this.#db.exec(`CREATE TABLE kept AS SELECT * FROM state; DELETE FROM state;
        INSERT INTO state SELECT * FROM kept; DROP TABLE kept`),
    );
    await this.#inTurn(() => whenFree(() => rewrite.immediate()));
    const end = performance.now() + READ_TIMEOUT_MS;
    const empty = (): unknown => this.#db.pragma("wal_checkpoint(TRUNCATE)", { simple: true });
    while ((await this.#inTurn(empty)) !== 0) {
      if (performance.now() >= end) {
        throw new StoreError(
          "The details are erased, but a reader keeps old copies in the journal. Close it, and erase again",
        );
      }
      await sleep(10);
    }
  }

  async close(): Promise<void> {
    await this.#inTurn(() => this.#db.close());
  }

  #inTurn<T>(action: () => T | Promise<T>): Promise<T> {
    const done = this.#turn.then(action);
    this.#turn = done.catch(() => {});
    return done;
  }

  #write({ entries, state, erase }: Writes): void {
    const sql = this.#sql;
    for (const { index, receipt, details, nodes } of entries) {
      sql.append.run(index, receipt, details, nodes);
    }
    for (const [key, value] of state) {
      if (value === undefined) sql.remove.run(key);
      else sql.put.run(key, value);
    }
    for (const index of erase) sql.erase.run(index);
    sql.commit.run();
  }
}

function prepare(db: Database.Database) {
  return {
    begin: db.prepare("BEGIN IMMEDIATE"),
    commit: db.prepare("COMMIT"),
    rollback: db.prepare("ROLLBACK"),
    format: db.prepare<[], number>("PRAGMA user_version").pluck(),
    get: db.prepare<[string], string>("SELECT value FROM state WHERE key = ?").pluck(),
    scan: db
      .prepare<[string, string, number], Row>(
        "SELECT key, value FROM state WHERE key >= ? AND key < ? ORDER BY key LIMIT ?",
      )
      .raw(),
    entry: db.prepare<[number], StoredEntry>(`${ENTRIES} WHERE position = ?`),
    put: db.prepare(
      "INSERT INTO state VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value",
    ),
    remove: db.prepare("DELETE FROM state WHERE key = ?"),
    nodes: db.prepare<[number], Buffer>("SELECT nodes FROM receipts WHERE position = ?").pluck(),
    entries: db.prepare<[number, number], StoredEntry>(
      `${ENTRIES} WHERE position >= ? ORDER BY position LIMIT ?`,
    ),
    append: db.prepare(
      "INSERT INTO receipts (position, receipt, details, nodes) VALUES (?, ?, ?, ?)",
    ),
    erase: db.prepare("UPDATE receipts SET details = NULL WHERE position = ?"),
  };
}

/** SQLite's own busy timeout blocks the event loop, and deadlocks a signer that needs it. */
async function whenFree<T>(action: () => T, timeoutMs = READ_TIMEOUT_MS): Promise<T> {
  const end = performance.now() + timeoutMs;
  for (;;) {
    try {
      return action();
    } catch (error) {
      if (!isBusy(error)) throw error;
      if (performance.now() >= end) {
        throw new StoreError(`another connection kept the file locked for ${timeoutMs} ms`);
      }
      await sleep(1);
    }
  }
}
