import { HASH_SIZE } from "../log/merkle.ts";
import { Commit, FIRST_KEYS, type Leaf, Rehearsal } from "./commit.ts";
import { Deadline, isThenable } from "./deadline.ts";
import { GuardError, isGateError } from "./errors.ts";
import type { Head, HeadKeeper } from "./head.ts";
import { type Needs, State } from "./state.ts";
import { CHECKPOINT_KEY, type Store, StoreError } from "./store.ts";

const MAX_QUEUED = 10_000;
const MAX_QUEUED_MIB = 256;
const MAX_SHARED = 512;
const LINGER_MS = 2;
const RETRY_MS = 250;

type Work<T> = (commit: Commit) => T | Promise<T>;

interface Committed<T> {
  value: T;
  head: Head | undefined;
}

interface Job {
  work: Work<unknown>;
  needs?(commit: Commit): Needs[];
  done(value: unknown, head: Head | undefined): void;
  fail(error: unknown): void;
}

interface QueuedJob extends Job {
  since: number;
}

/** Runs jobs in shared commits, one commit at a time: one lock, one signature and one sync for all. */
export class Writer {
  readonly #queue: QueuedJob[] = [];
  /** Jobs that nobody waits for. They ride along with the next commit. */
  readonly #riders: Job[] = [];
  /** What the jobs that are queued or being written hold. */
  #bytes = 0;
  #reads = 0;
  #timer?: NodeJS.Timeout;
  #isDraining = false;
  #isClosed = false;

  constructor(
    readonly store: Store,
    private readonly heads: HeadKeeper,
    private readonly timeoutMs: number,
  ) {}

  /** Resolves when the work is durable, with the head that covers it. `bytes` is what it holds. */
  commit<T>(work: Work<T>, needs?: Job["needs"], bytes = 0): Promise<Committed<T>> {
    if (this.#queue.length >= MAX_QUEUED) return Promise.reject(busy(`${MAX_QUEUED} calls`));
    if (this.#bytes >= MAX_QUEUED_MIB * 2 ** 20) {
      return Promise.reject(busy(`Calls of ${MAX_QUEUED_MIB} MiB`));
    }
    return this.#enqueue(work, needs, bytes);
  }

  /** Runs work on the store as it stands, with no lock, and keeps nothing that it writes. */
  async rehearse<T>(work: Work<T>): Promise<T> {
    if (this.#isClosed) throw new GuardError("store", "The gate is closed");
    if (this.#reads >= MAX_QUEUED) throw busy(`${MAX_QUEUED} reads`);
    const state = new State(this.store);
    const deadline = new Deadline(this.timeoutMs);
    let now: number;
    this.#reads++;
    try {
      const opening = Promise.all([this.store.now(), state.load({ keys: FIRST_KEYS })]);
      [now] = await deadline.within(opening, "the store");
    } finally {
      this.#reads--;
      deadline.release();
    }
    return work(new Rehearsal(this.store, state, now, (note) => this.heads.signed(note)));
  }

  /** Appends one receipt within milliseconds, and keeps trying while the store is away. */
  later(work: Work<Leaf>, hooks?: { needs: Job["needs"]; done(): void }): void {
    if (this.#isClosed) return;
    let placed: Leaf | undefined;
    const place = (leaf: Leaf): Leaf => (placed = leaf);
    const first = (commit: Commit): Leaf | Promise<Leaf> => {
      const leaf = work(commit);
      return isThenable(leaf) ? leaf.then(place) : place(leaf);
    };
    // A commit that seemed to fail may have landed, and the receipt must not be there twice.
    const again = async (commit: Commit, leaf: Leaf): Promise<Leaf> => {
      const [nodes] = await commit.reader.nodes([leaf.index]);
      return nodes?.subarray(0, HASH_SIZE).equals(leaf.hash) ? leaf : first(commit);
    };
    const job: Job = {
      work: (commit) => (placed ? again(commit, placed) : first(commit)),
      needs: hooks?.needs,
      done: () => hooks?.done(),
      fail: () => {
        this.#riders.push(job);
        // The wait for a store that is away must not keep the process alive.
        this.#timer ??= setTimeout(() => this.#ring(), RETRY_MS).unref();
      },
    };
    this.#riders.push(job);
    this.#timer ??= setTimeout(() => this.#ring(), LINGER_MS);
  }

  /** Resolves once all that was handed in is durable, and rejects if it cannot be. */
  async flush(): Promise<void> {
    if (this.#isDraining || this.#riders.length > 0) await this.#enqueue(() => {});
  }

  async close(): Promise<void> {
    if (this.#isClosed) return;
    try {
      await this.flush();
    } finally {
      this.#isClosed = true;
      clearTimeout(this.#timer);
      await this.store.close();
    }
  }

  #enqueue<T>(work: Work<T>, needs?: Job["needs"], bytes = 0): Promise<Committed<T>> {
    return new Promise((resolve, reject) => {
      if (this.#isClosed) return reject(new GuardError("store", "The gate is closed"));
      const done = (value: unknown, head?: Head): void => {
        this.#bytes -= bytes;
        resolve({ value: value as T, head });
      };
      const fail = (error: unknown): void => {
        this.#bytes -= bytes;
        reject(error);
      };
      this.#bytes += bytes;
      this.#queue.push({ work, needs, done, fail, since: performance.now() });
      this.#wake();
    });
  }

  /** Their callers have given up, and each share of them would wait out another timeout. */
  #takeOverdue(): Job[] {
    const longAgo = performance.now() - this.timeoutMs;
    return this.#queue.splice(0, this.#queue.findLastIndex(({ since }) => since <= longAgo) + 1);
  }

  #ring(): void {
    this.#timer = undefined;
    if (this.#riders.length > 0) this.commit(() => {}).catch(() => {});
  }

  // A turn of the event loop lets calls that arrive together meet, and lets other work breathe.
  #wake(): void {
    if (this.#isDraining) return;
    this.#isDraining = true;
    setImmediate(async () => {
      await this.#write([...this.#riders.splice(0), ...this.#queue.splice(0, MAX_SHARED)]);
      this.#isDraining = false;
      if (this.#queue.length > 0) this.#wake();
    });
  }

  async #write(jobs: Job[]): Promise<void> {
    const deadline = new Deadline(this.timeoutMs);
    const results: { value?: unknown; error?: unknown }[] = [];
    let head: Head | undefined;
    let isPrepared = false;
    try {
      const transaction = this.store.transact(
        async (reader, now) => {
          deadline.assertOpen("the store");
          const state = new State(reader);
          await state.load({ keys: FIRST_KEYS });
          head = await this.heads.open(reader, state.text(CHECKPOINT_KEY));
          const commit = new Commit(reader, state, now, head);
          const needs = jobs.flatMap((job) => job.needs?.(commit) ?? []);
          if (needs.length > 0) {
            const keys = needs.flatMap((each) => each.keys);
            await state.load({ keys, listings: needs.flatMap((each) => each.listings ?? []) });
          }
          for (const [i, job] of jobs.entries()) {
            const undo = commit.savepoint();
            try {
              const value = job.work(commit);
              results[i] = { value: isThenable(value) ? await value : value };
            } catch (error) {
              undo();
              results[i] = { error };
            }
          }
          const { tree, entries } = commit.grow();
          if (entries.length > 0) {
            head = await this.heads.sign(tree, head, this.timeoutMs);
            state.changes.set(CHECKPOINT_KEY, head.note);
          }
          deadline.assertOpen("the store");
          if (jobs.length === 0) throw new StoreError("The transaction was given up");
          isPrepared = true;
          return { entries, state: state.changes, erase: commit.erased };
        },
        this.timeoutMs,
        FIRST_KEYS,
      );
      await deadline.within(transaction, "the store");
      if (!isPrepared) throw new StoreError("The store returned without running the transaction");
    } catch (cause) {
      // Emptied, since a store that hangs keeps the transaction and all that it can reach.
      results.length = 0;
      for (const job of [...jobs.splice(0), ...this.#takeOverdue()]) job.fail(storeFailure(cause));
      return;
    } finally {
      deadline.release();
    }

    if (head) this.heads.remember(head);
    for (const [i, job] of jobs.entries()) {
      const result = results[i] ?? {};
      if ("value" in result) job.done(result.value, head);
      else job.fail(result.error);
    }
  }
}

function busy(what: string): GuardError {
  return new GuardError("store", `${what} already wait for the store. Try again later`);
}

export function storeFailure(cause: unknown): GuardError {
  if (isGateError(cause) && cause.code === "GUARD_FAILED") return cause;
  // A driver's own message may quote the row that it was writing.
  const code = (cause as { code?: unknown } | undefined)?.code;
  const why = cause instanceof StoreError ? cause.message : (code ?? "see the cause");
  return new GuardError("store", `The store could not record the call: ${why}`, { cause });
}
