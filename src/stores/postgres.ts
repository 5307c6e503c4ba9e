import type pg from "pg";
import {
  CHECKPOINT_KEY,
  type Row,
  type Store,
  StoreError,
  type StoreReader,
  type Writes,
} from "../gate/store.ts";
import type { Rows, Statement } from "./postgres-batch.ts";
import { ignore, type Lease, withLease } from "./postgres-lease.ts";
import { DEFAULT_SCHEMA } from "./postgres-schema.ts";
import { checkFormat, setUp } from "./postgres-setup.ts";
import { begin, CLOCK, COMMIT, numberIn, Reader, Tables } from "./postgres-sql.ts";
import { poolFor, schemaIn } from "./postgres-url.ts";

export interface PostgresOptions {
  /** The schema that holds this log and nothing else. The default is "toolwarden". */
  schema?: string;
  /** Open an existing store, and change nothing in it. */
  readOnly?: boolean;
}

/** A `pg.Pool`, by its shape, so that these types do not need @types/pg. */
export interface PostgresPool {
  readonly totalCount: number;
  connect(): Promise<unknown>;
}

const READ_TIMEOUT_MS = 10_000;
const VACUUM_TIMEOUT_MS = 600_000;

/** A store in PostgreSQL, which many machines may share. It connects when it is first used. */
export function postgresStore(
  urlOrPool: string | PostgresPool | undefined,
  options: PostgresOptions = {},
): Store {
  const { schema, readOnly = false, ...others } = options;
  const [unknown] = Object.keys(others);
  if (unknown) {
    throw new StoreError(`postgresStore() has no option ${unknown}, only schema and readOnly`);
  }
  const isUrl = typeof urlOrPool === "string";
  if (!isUrl && typeof urlOrPool?.totalCount !== "number") {
    throw new StoreError("postgresStore() needs a postgres:// URL or a pg.Pool");
  }
  const named = isUrl ? schemaIn(urlOrPool) : undefined;
  if (schema !== undefined && named !== undefined && schema !== named) {
    throw new StoreError("The URL and the options name different schemas. Name it once");
  }
  const tables = new Tables(schema ?? named ?? DEFAULT_SCHEMA);
  const pool = isUrl ? poolFor(urlOrPool) : (urlOrPool as pg.Pool);
  if (!pool.listeners("error").includes(ignore)) pool.on("error", ignore);
  return new PostgresStore(tables, pool, isUrl, readOnly);
}

class PostgresStore extends Reader implements Store {
  readonly #pool: pg.Pool;
  readonly #running = new Set<Promise<unknown>>();
  #isSetUp = false;
  #closed?: Promise<void>;

  constructor(
    tables: Tables,
    pool: pg.Pool,
    private readonly ownsPool: boolean,
    private readonly readOnly: boolean,
  ) {
    super(tables, (statement) => this.#read(statement));
    this.#pool = pool;
  }

  async now(): Promise<number> {
    return numberIn(await this.#read(CLOCK));
  }

  /** Two round trips, and one more for each turn of reads that `firstKeys` does not cover. */
  async transact(
    work: (reader: StoreReader, now: number) => Promise<Writes>,
    timeoutMs: number,
    firstKeys: readonly string[] = [CHECKPOINT_KEY],
  ): Promise<void> {
    this.#assertWritable();
    const { tables } = this;
    await this.#borrow(timeoutMs, async (lease) => {
      // The server's idle timeout runs until a batch's first message is whole. With the append
      // parsed ahead, that message is the large one, so a client that freezes in it is cut off.
      const send = (...statements: Statement[]): Promise<Rows[]> =>
        lease.send(statements, tables.append);
      const first = [tables.format, tables.get(firstKeys), CLOCK];
      const results = await send(...begin(timeoutMs), tables.lock, ...first);
      const [format, rows, clock] = results.slice(-first.length);
      // A newer release may have migrated the schema since this process opened it.
      checkFormat(format, tables.name);
      const found = new Map(rows as Row[]);
      const known = new Map(firstKeys.map((key) => [key, found.get(key)]));
      const reader = new Reader(tables, async (read) => (await send(read))[0] ?? [], known);
      const writes = await work(reader, numberIn(clock));
      await lease.finish([...tables.write(writes), COMMIT]);
    });
  }

  /** PostgreSQL skips this for a role that does not own the tables, and leaves it to autovacuum. */
  async scrub(): Promise<void> {
    this.#assertWritable();
    const { schema } = this.tables;
    const text = `VACUUM (SKIP_LOCKED, TRUNCATE false) ${schema}.receipts, ${schema}.state`;
    await this.#borrow(VACUUM_TIMEOUT_MS, (lease) => lease.finish([{ text }]));
  }

  close(): Promise<void> {
    this.#closed ??= Promise.allSettled(this.#running).then(async () => {
      if (this.ownsPool) await this.#pool.end();
    });
    return this.#closed;
  }

  async #read(statement: Statement): Promise<Rows> {
    const results = await this.#borrow(READ_TIMEOUT_MS, (lease) =>
      lease.finish([...begin(READ_TIMEOUT_MS, "READ ONLY"), statement, COMMIT]),
    );
    return results.at(-2) ?? [];
  }

  async #borrow<T>(timeoutMs: number, use: (lease: Lease) => Promise<T>): Promise<T> {
    if (this.#closed) throw new StoreError("The store is closed");
    const done = withLease(this.#pool, timeoutMs, async (lease) => {
      if (!this.#isSetUp) await setUp(lease, this.tables, this.readOnly, timeoutMs);
      this.#isSetUp = true;
      return use(lease);
    });
    this.#running.add(done);
    return done.finally(() => this.#running.delete(done));
  }

  #assertWritable(): void {
    if (this.readOnly) throw new StoreError("The store was opened with readOnly");
  }
}
