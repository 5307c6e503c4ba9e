// The work behind the audit pages: following the log, sweeping the limits, and verifying.
import { setImmediate as breathe, setTimeout as sleep } from "node:timers/promises";
import { Catalog } from "../../audit/catalog.ts";
import { Follower, SLICE } from "../../audit/catalog-follower.ts";
import { LimitWatch } from "../../audit/catalog-limits.ts";
import { CHECKPOINT_KEY, type Store, type StoreReader } from "../../gate/store.ts";
import { type Verification, verifyLog } from "../../gate/verify.ts";
import { Damage } from "../../log/checker.ts";
import type { Checkpoint } from "../../log/checkpoint.ts";
import type { Services } from "../context.ts";
import { warn } from "../warn.ts";

/** How the log and the catalog stand, as a page begins. */
export interface Footing {
  head?: Checkpoint;
  /** How many signed receipts the catalog has, and how many it lacks. */
  indexed: number;
  behind: number;
  damage?: { index?: number; message: string };
  /** The catalog cannot follow, for a reason other than damage. */
  isStuck: boolean;
}

export interface Verified {
  at: number;
  /** Nothing if the store could not be read. */
  result?: Verification;
}

const TICK_MS = 2000;
/** A page waits this long for work that is nearly done. */
const PATIENCE_MS = 1000;
const NEARLY_LEVEL = 4 * SLICE;
/** Totals also change with no new receipt, as windows move on. */
const SWEEP_MS = 60_000;
/** After a sweep, rest this many times as long as it took. */
const REST = 20;

export class Keeper {
  readonly store: Store;
  readonly catalog: Catalog;
  readonly limits: LimitWatch;
  verified?: Verified;
  /** While the log is being verified, how many receipts have been read. */
  verifying?: { read: number };
  readonly #publicKeys: string[];
  readonly #follower: Follower;
  readonly #stop = new AbortController();
  readonly #timer: NodeJS.Timeout;
  readonly #jobs = new Map<string, Promise<void>>();
  #fault?: unknown;
  /** The checkpoint of the last sound log. Against it, a tail that is cut off shows. */
  #kept?: string;
  #swept = { size: -1, notBefore: 0, due: 0 };

  constructor({ store, publicKeys, catalog }: Services) {
    this.store = store;
    this.#publicKeys = publicKeys;
    this.catalog = new Catalog(catalog);
    this.limits = new LimitWatch(store);
    this.#follower = new Follower(store, this.catalog, publicKeys, this.#stop.signal);
    this.#follower.onOtherLog = () => this.doubt();
    const tick = (): void => {
      this.#job("follow", () => this.#follow());
      this.#sweep();
    };
    this.#timer = setInterval(tick, TICK_MS).unref();
    tick();
    this.verify();
  }

  head(): Promise<Checkpoint | undefined> {
    return this.#follower.head();
  }

  async footing(): Promise<Footing> {
    let head: Checkpoint | undefined;
    try {
      head = await this.head();
    } catch (error) {
      if (!(error instanceof Damage)) throw error;
      return { indexed: this.catalog.progress.size, behind: 0, damage: error, isStuck: false };
    }
    const size = head?.size ?? 0;
    if (this.#fault || !this.#follower.hasReached(head)) {
      const following = this.#follow();
      if (size - this.catalog.progress.size <= NEARLY_LEVEL) await briefly(following);
    }
    const { size: indexed, doubted } = this.catalog.progress;
    const { result } = this.verified ?? {};
    const damage =
      (result?.ok === false ? result.damage : undefined) ??
      (this.#fault instanceof Damage ? this.#fault : undefined) ??
      (doubted
        ? { message: "Some receipts were not the signed ones when they were read" }
        : undefined);
    return {
      head,
      indexed,
      behind: Math.max(0, size - indexed),
      damage,
      isStuck: !!this.#fault && !damage,
    };
  }

  /** A small log is swept and verified in less time than it takes to say that it is not. */
  async settle({ head }: Footing): Promise<void> {
    if ((head?.size ?? 0) > NEARLY_LEVEL) return;
    if (!this.verified) this.verify();
    await briefly(Promise.all([this.#sweep(), this.#jobs.get("verify")]));
  }

  /** For whoever has seen a sign of damage in a log that passed. */
  doubt(): void {
    if (this.verified?.result?.ok) this.verify();
  }

  /** Starts to verify the whole log, unless that is under way. */
  verify(): void {
    this.#job("verify", async () => {
      const progress = { read: 0 };
      this.verifying = progress;
      try {
        const [note] = await this.store.get([CHECKPOINT_KEY]);
        const isEmpty = !note && !this.#kept && (await this.store.entries(0, 1)).length === 0;
        if (isEmpty) return;
        const options = { publicKeys: this.#publicKeys, checkpoint: this.#kept };
        const result = await verifyLog(this.#paced(progress), options);
        this.verified = { at: await this.store.now(), result };
        if (result.ok) this.#kept = note;
      } catch {
        // Damage that was found stays on show until the log is found sound.
        if (this.verified?.result?.ok !== false) this.verified = { at: Date.now() };
      } finally {
        this.verifying = undefined;
      }
      if (this.verified?.result?.ok && this.catalog.progress.doubted) await this.#follower.forget();
    });
  }

  async close(): Promise<void> {
    if (this.#stop.signal.aborted) return;
    clearInterval(this.#timer);
    this.#stop.abort();
    await Promise.all([...this.#jobs.values(), this.#follow()]);
    this.catalog.close();
  }

  async #follow(): Promise<void> {
    const fault = await this.#follower.follow().catch((error: unknown) => error);
    if (fault && !this.#fault) warn("The console's index cannot follow the log", fault);
    this.#fault = fault;
  }

  async #sweep(): Promise<void> {
    if (this.#stop.signal.aborted) return;
    const [start, { size }] = [performance.now(), this.catalog.progress];
    const { notBefore, due } = this.#swept;
    if (start < notBefore || (size === this.#swept.size && start < due)) return;
    await this.#job("sweep", async () => {
      const isLarge = (await this.limits.sweep(this.#stop.signal)) > SLICE;
      const end = performance.now();
      this.#swept = {
        size,
        notBefore: isLarge ? end + REST * (end - start) : 0,
        due: end + SWEEP_MS,
      };
    });
  }

  /** One of a name at a time. A failure shows on the pages, as work that is not done. */
  #job(name: string, work: () => Promise<void>): Promise<void> {
    const job =
      this.#jobs.get(name) ??
      work()
        .catch(() => {})
        .finally(() => this.#jobs.delete(name));
    this.#jobs.set(name, job);
    return job;
  }

  /** SQLite's reads never wait, so without this a long one would hold up every page. */
  #paced(progress: { read: number }): StoreReader {
    const { store } = this;
    return {
      get: (keys) => store.get(keys),
      scan: (ranges) => store.scan(ranges),
      entriesAt: (indexes) => store.entriesAt(indexes),
      nodes: (indexes) => store.nodes(indexes),
      entries: async (from, limit) => {
        await breathe(undefined, { signal: this.#stop.signal });
        progress.read = Math.max(progress.read, from);
        return store.entries(from, limit);
      },
    };
  }
}

async function briefly(work: Promise<unknown>): Promise<void> {
  const done = new AbortController();
  await Promise.race([work, sleep(PATIENCE_MS, undefined, done).catch(() => {})]);
  done.abort();
}
