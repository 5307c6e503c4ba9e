import { HASH_SIZE } from "../log/merkle.ts";
import { Commit, type Leaf } from "./commit.ts";
import { Deadline, isThenable } from "./deadline.ts";
import { GuardError, isGateError } from "./errors.ts";
import type { Head, HeadKeeper } from "./head.ts";
import { CHECKPOINT_KEY, type Store, StoreError } from "./store.ts";

const MAX_QUEUED = 10_000;
const MAX_SHARED = 512;
const LINGER_MS = 2;
const RETRY_MS = 250;

type Work<T> = (commit: Commit) => T | Promise<T>;

interface Job {
  work: Work<unknown>;
  done(value: unknown, head: Head | undefined): void;
  fail(error: unknown): void;
}

/** Runs jobs in shared commits, one commit at a time: one lock, one signature and one sync for all. */
export class Writer {
  readonly #queue: Job[] = [];
  /** Jobs that nobody waits for. They ride along with the next commit. */
  readonly #riders: Job[] = [];
  #timer?: NodeJS.Timeout;
  #isDraining = false;
  #isClosed = false;

  constructor(
    readonly store: Store,
    private readonly heads: HeadKeeper,
    private readonly timeoutMs: number,
  ) {}

  /** Resolves when the work is durable, with the head that covers it. */
  commit<T>(work: Work<T>): Promise<{ value: T; head: Head | undefined }> {
    return new Promise((resolve, reject) => {
      if (this.#isClosed) return reject(new GuardError("store", "The gate is closed"));
      if (this.#queue.length >= MAX_QUEUED) {
        const message = `${MAX_QUEUED} calls already wait for the store. Try again later`;
        return reject(new GuardError("store", message));
      }
      const done = (value: unknown, head?: Head): void => resolve({ value: value as T, head });
      this.#queue.push({ work, done, fail: reject });
      this.#wake();
    });
  }

  /** Appends one receipt within milliseconds, and keeps trying while the store is away. */
  later(work: Work<Leaf>): void {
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
      done: () => {},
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
    if (this.#isDraining || this.#riders.length > 0) await this.commit(() => {});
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
      const transaction = this.store.transact(async (reader, now) => {
        deadline.assertOpen("the store");
        const [note] = await reader.get([CHECKPOINT_KEY]);
        head = await this.heads.open(reader, note);
        const commit = new Commit(reader, head, now);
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
          commit.state.set(CHECKPOINT_KEY, head.note);
        }
        deadline.assertOpen("the store");
        isPrepared = true;
        return { entries, state: commit.state, erase: commit.erased };
      }, this.timeoutMs);
      await deadline.within(transaction, "the store");
      if (!isPrepared) throw new StoreError("The store returned without running the transaction");
    } catch (cause) {
      for (const job of jobs) job.fail(storeFailure(cause));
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

export function storeFailure(cause: unknown): GuardError {
  if (isGateError(cause) && cause.code === "GUARD_FAILED") return cause;
  // A driver's own message may quote the row that it was writing.
  const code = (cause as { code?: unknown } | undefined)?.code;
  const why = cause instanceof StoreError ? cause.message : (code ?? "see the cause");
  return new GuardError("store", `The store could not record the call: ${why}`, { cause });
}
