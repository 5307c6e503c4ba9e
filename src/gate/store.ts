// The contract between the gate and its storage. A store holds no rules.

/** One leaf of the log, as it is kept. */
export interface StoredEntry {
  index: number;
  /** Canonical JSON. */
  receipt: string;
  /** Canonical JSON, or null if there never were any or they are erased. */
  details: string | null;
  /** The tree's hashes that end at this leaf. */
  nodes: Buffer;
}

/** Up to `limit` keys from `from` on and below `to`. Keys are ASCII, and sort by their bytes. */
export interface KeyRange {
  from: string;
  to: string;
  limit: number;
}

export type Row = [key: string, value: string];

/** Reads see committed data only. */
export interface StoreReader {
  /** The values under these keys, in the same order. */
  get(keys: readonly string[]): Promise<(string | undefined)[]>;
  /** The rows of each range, in order of key. */
  scan(ranges: readonly KeyRange[]): Promise<Row[][]>;
  /** The entries at these indexes, in the same order. */
  entriesAt(indexes: readonly number[]): Promise<(StoredEntry | undefined)[]>;
  /** Entries from this index on, in order. It may stop short of `limit`, but only the end gives none. */
  entries(from: number, limit: number): Promise<StoredEntry[]>;
  /** The `nodes` of the entries at these indexes, in the same order. */
  nodes(indexes: readonly number[]): Promise<(Buffer | undefined)[]>;
}

/** All that one transaction changes. */
export interface Writes {
  entries: readonly StoredEntry[];
  /** New values by key. `undefined` deletes one. */
  state: ReadonlyMap<string, string | undefined>;
  /** The indexes of entries that lose their details. */
  erase: readonly number[];
}

export interface Store extends StoreReader {
  /**
   * Takes the store's one write lock, runs `work` with the store's clock in epoch milliseconds, and
   * resolves once its writes are durable. It gives up, and frees the lock, after `timeoutMs`.
   * `work` reads `firstKeys` before all else, so a store may fetch them along with the lock.
   */
  transact(
    work: (reader: StoreReader, now: number) => Promise<Writes>,
    timeoutMs: number,
    firstKeys?: readonly string[],
  ): Promise<void>;
  /** The store's clock, in epoch milliseconds. It decides expiry and windows. */
  now(): Promise<number>;
  /** Removes the copies of erased data that the engine still holds, as far as it can. */
  scrub(): Promise<void>;
  close(): Promise<void>;
}

/** The store cannot be used, for a reason that a person must mend. */
export class StoreError extends Error {
  override readonly name = "StoreError";
  readonly code = "STORE_UNUSABLE";
}

export const STORE_FORMAT = 1;

export function assertKnownFormat(format: number, store: string): void {
  if (format === STORE_FORMAT) return;
  throw new StoreError(
    `${store} has store format ${format}, and this release reads format ${STORE_FORMAT}. Upgrade toolwarden to open it`,
  );
}

/** The key under which the signed head of the log is kept. */
export const CHECKPOINT_KEY = "checkpoint";

/** The key under which the text of a policy is kept. */
export function policyKey(digest: string): string {
  return `policy/${encodeURIComponent(digest)}`;
}

const PAGE = 500;

/** The log from one index up to another, a page at a time. */
export async function* pages(
  store: StoreReader,
  from = 0,
  to = Number.POSITIVE_INFINITY,
): AsyncGenerator<StoredEntry[]> {
  for (let next = from; next < to; ) {
    const page = (await store.entries(next, PAGE)).filter(({ index }) => index < to);
    const last = page.at(-1);
    if (!last) return;
    yield page;
    next = last.index + 1;
  }
}
