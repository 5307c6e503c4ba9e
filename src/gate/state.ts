import type { KeyRange, Row, StoreReader } from "./store.ts";

/** The first rows of a folder, from one name on. A key is its folder, which ends in "/", and a name. */
export interface Listing {
  folder: string;
  from: string;
  limit: number;
}

/** What a job will read, so that a commit can fetch it for all of its jobs at once. */
export interface Needs {
  keys: readonly string[];
  listings?: readonly Listing[];
}

/** The store's keys and values as one commit sees them: what is stored, under its own changes. */
export class State {
  readonly changes = new Map<string, string | undefined>();
  readonly #stored = new Map<string, string | undefined>();
  readonly #listed = new Map<string, Row[]>();
  readonly #changedIn = new Map<string, Set<string>>();
  readonly #undo: (() => void)[] = [];

  constructor(private readonly reader: StoreReader) {}

  async load({ keys, listings = [] }: Needs): Promise<void> {
    const unread = [...new Set(keys)].filter((key) => !this.#stored.has(key));
    const unlisted = [...new Map(listings.map((each) => [nameOf(each), each]))].filter(
      ([name]) => !this.#listed.has(name),
    );
    const [values, rows] = await Promise.all([
      unread.length > 0 ? this.reader.get(unread) : [],
      unlisted.length > 0 ? this.reader.scan(unlisted.map(([, each]) => rangeOf(each))) : [],
    ]);
    for (const [i, key] of unread.entries()) this.#stored.set(key, values[i]);
    for (const [i, [name]] of unlisted.entries()) this.#listed.set(name, rows[i] ?? []);
  }

  /** Only for a key that is loaded. */
  text(key: string): string | undefined {
    return (this.changes.has(key) ? this.changes : this.#stored).get(key);
  }

  async json<T>(key: string): Promise<T | undefined> {
    if (!this.#stored.has(key)) await this.load({ keys: [key] });
    const text = this.text(key);
    return text === undefined ? undefined : JSON.parse(text);
  }

  /** Names and values, in order. Not for a folder in which this commit deletes. */
  async list(listing: Listing): Promise<Row[]> {
    const { folder, from, limit } = listing;
    const name = nameOf(listing);
    if (!this.#listed.has(name)) await this.load({ keys: [], listings: [listing] });
    const rows = new Map(this.#listed.get(name));
    for (const key of this.#changedIn.get(folder) ?? []) {
      const value = this.changes.get(key);
      if (value !== undefined && key >= folder + from) rows.set(key, value);
    }
    return [...rows]
      .sort(([one], [other]) => (one < other ? -1 : 1))
      .slice(0, limit)
      .map(([key, value]) => [key.slice(folder.length), value]);
  }

  /** `undefined` deletes the key. */
  set(key: string, text: string | undefined): void {
    const before = this.changes.get(key);
    this.#undo.push(
      this.changes.has(key) ? () => this.changes.set(key, before) : () => this.changes.delete(key),
    );
    this.changes.set(key, text);
    const folder = key.slice(0, key.lastIndexOf("/") + 1);
    this.#changedIn.set(folder, (this.#changedIn.get(folder) ?? new Set<string>()).add(key));
  }

  setJson(key: string, value: object): void {
    this.set(key, JSON.stringify(value));
  }

  savepoint(): () => void {
    const { length } = this.#undo;
    return () => {
      for (const undo of this.#undo.splice(length).reverse()) undo();
    };
  }
}

function nameOf({ folder, from, limit }: Listing): string {
  return `${folder}${from} ${limit}`;
}

function rangeOf({ folder, from, limit }: Listing): KeyRange {
  return { from: folder + from, to: `${folder}~`, limit };
}
