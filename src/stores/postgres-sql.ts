// What the PostgreSQL store says to the server.
import type { KeyRange, Row, StoredEntry, StoreReader, Writes } from "../gate/store.ts";
import { array, integers, type Rows, type Statement } from "./postgres-batch.ts";
import { quoteSchema } from "./postgres-schema.ts";

const PAGE_BYTES = 8 * 1024 * 1024;
const ENTRY = "position::text, encode(nodes, 'hex'), receipt, details";

export const COMMIT: Statement = { text: "COMMIT" };
export const CLOCK: Statement = {
  text: "SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint::text",
};

const SETTINGS = Object.entries({
  statement_timeout: "$1",
  lock_timeout: "$1",
  idle_in_transaction_session_timeout: "$1",
  // These end a client that vanishes halfway through a message, when no timeout above applies.
  tcp_user_timeout: "$1",
  tcp_keepalives_idle: "'1'",
  tcp_keepalives_interval: "'1'",
  synchronous_commit:
    "CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END",
  // Every read walks a primary key, and stale statistics must not say otherwise.
  enable_seqscan: "'off'",
  enable_bitmapscan: "'off'",
  jit: "'off'",
})
  .map(([name, value]) => `set_config('${name}', ${value}, true)`)
  .join(", ");

/**
 * The settings end with the transaction. At a stricter isolation level, reads could see the
 * database as it was before the wait for the lock.
 */
export function begin(timeoutMs: number, mode: "" | "READ ONLY" = ""): Statement[] {
  return [
    { text: `BEGIN ISOLATION LEVEL READ COMMITTED ${mode}` },
    { text: `SELECT ${SETTINGS}`, values: [String(Math.max(1, Math.ceil(timeoutMs)))] },
  ];
}

/** The statements that name one schema's tables. */
export class Tables {
  readonly schema: string;
  readonly lock: Statement;
  readonly format: Statement;
  /** The text of the first statement of `write`. */
  readonly append: string;

  constructor(readonly name: string) {
    const schema = quoteSchema(name);
    this.schema = schema;
    this.lock = { text: `LOCK TABLE ${schema}.write_lock IN EXCLUSIVE MODE` };
    this.format = { text: `SELECT version::text FROM ${schema}.store_format` };
    this.append = `WITH appended AS (
        INSERT INTO ${schema}.receipts (position, nodes, receipt, details)
        SELECT * FROM unnest($1::bigint[], $2::bytea[], $3::text[], $4::text[]))
      INSERT INTO ${schema}.state SELECT * FROM unnest($5::bytea[], $6::bytea[])
      ON CONFLICT (key) DO UPDATE SET value = excluded.value`;
  }

  get(keys: readonly string[]): Statement {
    const text = `SELECT key, value FROM ${this.schema}.state WHERE key = ANY($1::bytea[])`;
    return { text, values: [array("bytea", keys)] };
  }

  write({ entries, state, erase }: Writes): Statement[] {
    const [keys, values, removed]: [string[], string[], string[]] = [[], [], []];
    for (const [key, value] of state) {
      (value === undefined ? removed : keys).push(key);
      if (value !== undefined) values.push(value);
    }
    const column = <K extends keyof StoredEntry>(name: K): StoredEntry[K][] =>
      entries.map((entry) => entry[name]);
    const statements: Statement[] = [];
    if (entries.length > 0 || keys.length > 0) {
      statements.push({
        text: this.append,
        values: [
          integers(column("index")),
          array("bytea", column("nodes")),
          array("text", column("receipt")),
          array("text", column("details")),
          array("bytea", keys),
          array("bytea", values),
        ],
      });
    }
    if (removed.length > 0) {
      const text = `DELETE FROM ${this.schema}.state WHERE key = ANY($1::bytea[])`;
      statements.push({ text, values: [array("bytea", removed)] });
    }
    if (erase.length > 0) {
      const text = `UPDATE ${this.schema}.receipts SET details = NULL WHERE position = ANY($1::bigint[])`;
      statements.push({ text, values: [integers(erase)] });
    }
    return statements;
  }
}

/** The contract's reads, in a transaction or outside one: `select` decides which. */
export class Reader implements StoreReader {
  constructor(
    protected readonly tables: Tables,
    protected readonly select: (statement: Statement) => Promise<Rows>,
    /** Values that were fetched along with the lock. */
    private readonly known: ReadonlyMap<string, string | undefined> = new Map(),
  ) {}

  async get(keys: readonly string[]): Promise<(string | undefined)[]> {
    const missing = keys.filter((key) => !this.known.has(key));
    const rows = missing.length > 0 ? await this.select(this.tables.get(missing)) : [];
    const found = new Map(rows as Row[]);
    return keys.map((key) => this.known.get(key) ?? found.get(key));
  }

  async scan(ranges: readonly KeyRange[]): Promise<Row[][]> {
    if (ranges.length === 0) return [];
    const bounds = (side: "from" | "to"): string[] => ranges.map((range) => range[side]);
    const rows = await this.select({
      text: `SELECT n::text, key, value
        FROM unnest($1::bytea[], $2::bytea[], $3::bigint[]) WITH ORDINALITY AS r (low, high, most, n),
        LATERAL (SELECT key, value FROM ${this.tables.schema}.state
          WHERE key >= low AND key < high ORDER BY key LIMIT most) AS found
        ORDER BY key`,
      values: [
        array("bytea", bounds("from")),
        array("bytea", bounds("to")),
        integers(ranges.map(({ limit }) => limit)),
      ],
    });
    const found = ranges.map((): Row[] => []);
    for (const [n, ...row] of rows) found[Number(n) - 1]?.push(row as Row);
    return found;
  }

  async entriesAt(indexes: readonly number[]): Promise<(StoredEntry | undefined)[]> {
    return (await this.#rowsAt(ENTRY, indexes)).map((row) => row && toEntry(row));
  }

  async nodes(indexes: readonly number[]): Promise<(Buffer | undefined)[]> {
    const rows = await this.#rowsAt("position::text, encode(nodes, 'hex')", indexes);
    return rows.map((row) => row && Buffer.from(row[1] as string, "hex"));
  }

  async entries(from: number, limit: number): Promise<StoredEntry[]> {
    const rows = await this.select({
      text: `SELECT ${ENTRY} FROM (
          SELECT *, sum(octet_length(details)) OVER (
            ORDER BY position ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before
          FROM ${this.tables.schema}.receipts WHERE position >= $1 ORDER BY position LIMIT $2
        ) AS page WHERE coalesce(bytes_before, 0) <= ${PAGE_BYTES} ORDER BY page.position`,
      values: [String(from), String(limit)],
    });
    return rows.map(toEntry);
  }

  async #rowsAt(columns: string, indexes: readonly number[]): Promise<Partial<Rows>> {
    if (indexes.length === 0) return [];
    const rows = await this.select({
      text: `SELECT ${columns} FROM ${this.tables.schema}.receipts WHERE position = ANY($1::bigint[])`,
      values: [integers(indexes)],
    });
    const found = new Map(rows.map((row) => [Number(row[0]), row]));
    return indexes.map((index) => found.get(index));
  }
}

function toEntry([index, nodes, receipt, details = null]: Rows[number]): StoredEntry {
  return {
    index: Number(index),
    receipt: receipt as string,
    details,
    nodes: Buffer.from(nodes as string, "hex"),
  };
}

/** The one value that a statement selected, or 0 without a row. */
export function numberIn(rows: Rows | undefined): number {
  return Number(rows?.[0]?.[0] ?? 0);
}
