// One connection, borrowed from a pool for one transaction and for a bounded time.
import type pg from "pg";
import { StoreError } from "../gate/store.ts";
import { Batch, type Rows, type Statement } from "./postgres-batch.ts";

/** An error event with no listener ends the process. The statement that it fails reports it. */
export function ignore(): void {}

/** Rejects after `timeoutMs` whatever hangs: the pool, the network, the server or `use`. */
export async function withLease<T>(
  pool: pg.Pool,
  timeoutMs: number,
  use: (lease: Lease) => Promise<T>,
): Promise<T> {
  const lease = new Lease();
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    const message = `PostgreSQL did not finish within ${timeoutMs} ms: it is out of reach, or another connection keeps its lock`;
    timer = setTimeout(() => reject(lease.discard(new StoreError(message))), timeoutMs);
  });
  const run = async (): Promise<T> => {
    await lease.open(pool);
    try {
      return await use(lease);
    } catch (error) {
      await lease.finish([{ text: "ROLLBACK" }]).catch(ignore);
      throw error;
    } finally {
      lease.release();
    }
  };
  try {
    return await Promise.race([run(), late]);
  } finally {
    clearTimeout(timer);
  }
}

export class Lease {
  #client?: pg.PoolClient;
  #failure?: StoreError;
  #turn: Promise<unknown> = Promise.resolve();
  /** The batch that waits for its turn. Statements that come meanwhile join it. */
  #waiting?: { statements: Statement[]; next?: string; results: Promise<Rows[]> };
  #parsed?: string;
  #isFinished = false;

  async open(pool: pg.Pool): Promise<void> {
    const client = await connect(pool);
    if (this.#failure) {
      client.release();
      throw this.#failure;
    }
    this.#client = client;
  }

  /** Gives the rows of each statement. `next` is parsed now, for a later batch to begin with. */
  async send(statements: Statement[], next?: string): Promise<Rows[]> {
    if (this.#isFinished) throw new StoreError("The transaction is over");
    if (!this.#waiting) {
      const results = this.#turn.then(() => this.#flush());
      this.#turn = results.catch(ignore);
      this.#waiting = { statements: [], results };
    }
    const batch = this.#waiting;
    const end = batch.statements.push(...statements);
    batch.next = next;
    return (await batch.results).slice(end - statements.length, end);
  }

  /** Sends the last statements. A straggler must not reach a connection that others now use. */
  finish(statements: Statement[]): Promise<Rows[]> {
    const results = this.send(statements);
    this.#isFinished = true;
    return results;
  }

  release(): void {
    this.#client?.release();
    this.#client = undefined;
  }

  /** Closes the connection, so that the server rolls back and no later statement can commit. */
  discard(failure: StoreError): StoreError {
    this.#failure ??= failure;
    const client = this.#client;
    this.#client = undefined;
    client?.release(true);
    // A polite goodbye would wait for a peer that may be gone.
    client?.connection.stream.destroy();
    return this.#failure;
  }

  #flush(): Promise<Rows[]> {
    const { statements = [], next } = this.#waiting ?? {};
    this.#waiting = undefined;
    const texts = { parsed: this.#parsed, next };
    this.#parsed = next;
    return new Promise((resolve, reject) => {
      if (!this.#client) throw this.#failure;
      const batch: Batch = new Batch(statements, texts, (error) =>
        error ? reject(this.discard(explain(error))) : resolve(batch.results),
      );
      this.#client.query(batch);
    });
  }
}

// With a promise, an error that follows the handshake at once would come before our listener.
function connect(pool: pg.Pool): Promise<pg.PoolClient> {
  return new Promise((resolve, reject) => {
    pool.connect((error, client) => {
      if (!client) return reject(explain(error as Error));
      if (!client.listeners("error").includes(ignore)) client.on("error", ignore);
      if (client.connection) return resolve(client);
      client.release();
      reject(new StoreError("The store cannot use pg.native. Give it a pg.Pool or a URL"));
    });
  });
}

export const NO_RIGHT = "42501";

function explain(cause: Error & { code?: string; severity?: string }): StoreError {
  if (!cause.severity) {
    const why = cause.code ?? cause.message;
    return new StoreError(`The connection to PostgreSQL failed: ${why}`, { cause });
  }
  const mend = cause.code === NO_RIGHT ? ". Give the role the grants in docs/postgres.md" : "";
  return new StoreError(`PostgreSQL answered ${cause.code}, ${cause.message}${mend}`, { cause });
}
