import { createHmac, randomBytes, randomUUID } from "node:crypto";
import { canonicalJson } from "../log/json.ts";
import { leafHash, type TreeHead } from "../log/merkle.ts";
import { isoTime, RECEIPT_VERSION, type Receipt } from "../log/receipt.ts";
import { Tree } from "../log/tree.ts";
import type { Head } from "./head.ts";
import { type Proven, provenFrom, readProven } from "./proven.ts";
import type { State } from "./state.ts";
import { CHECKPOINT_KEY, type StoredEntry, type StoreReader } from "./store.ts";

export const HALTS_KEY = "halts";
const SECRET_KEY = "secret";
/** Loaded before any job runs. */
export const FIRST_KEYS = [CHECKPOINT_KEY, HALTS_KEY, SECRET_KEY];

/** A receipt's place in the log. */
export interface Leaf {
  index: number;
  hash: Buffer;
}

/** One transaction, as the jobs that share it see it. Nothing reaches the store until its end. */
export class Commit {
  readonly erased: number[] = [];
  readonly #appended: (Leaf & Omit<StoredEntry, "nodes">)[] = [];

  constructor(
    readonly reader: StoreReader,
    readonly state: State,
    /** The store's clock, in epoch milliseconds. */
    readonly now: number,
    readonly head?: Head,
  ) {}

  /** Where the next receipt will stand. */
  get nextIndex(): number {
    return (this.head?.size ?? 0) + this.#appended.length;
  }

  /** What every new receipt starts with. */
  stamp(): Pick<Receipt, "v" | "id" | "time"> {
    return { v: RECEIPT_VERSION, id: randomUUID(), time: isoTime(this.now) };
  }

  append(receipt: Receipt, details: string | null = null): Leaf {
    const text = canonicalJson(receipt);
    const leaf = { index: this.nextIndex, hash: leafHash(text), receipt: text, details };
    this.#appended.push(leaf);
    return leaf;
  }

  /** By index, those of the receipts that are in the signed log, or in this commit. */
  async proven(indexes: readonly number[]): Promise<Map<number, Proven>> {
    const proven = await readProven(this.reader, this.head, indexes);
    for (const index of indexes) {
      const own = this.#appended[index - (this.head?.size ?? 0)];
      if (own) proven.set(index, provenFrom(own));
    }
    return proven;
  }

  /** A hash that cannot be guessed at from the log, whose key stays in the store. */
  keyedHash(text: string): string {
    let secret = this.state.text(SECRET_KEY);
    if (secret === undefined) {
      secret = randomBytes(32).toString("hex");
      this.state.set(SECRET_KEY, secret);
    }
    return createHmac("sha256", secret).update(text).digest("hex");
  }

  /** Returns a function that takes back all that was done since, so that a job fails alone. */
  savepoint(): () => void {
    const appended = this.#appended.length;
    const erased = this.erased.length;
    const undoState = this.state.savepoint();
    return () => {
      this.#appended.length = appended;
      this.erased.length = erased;
      undoState();
    };
  }

  /** The tree with this commit's receipts in it, and their rows. */
  grow(): { tree: Tree; entries: StoredEntry[] } {
    const tree = this.head?.tree.frontier() ?? new Tree();
    const entries = this.#appended.map(({ index, hash, receipt, details }) => {
      const nodes = tree.append(hash);
      return { index, receipt, details, nodes: nodes.length === 1 ? hash : Buffer.concat(nodes) };
    });
    return { tree, entries };
  }
}

/** A commit that takes no lock and is thrown away, so that reading needs no rules of its own. */
export class Rehearsal extends Commit {
  constructor(
    reader: StoreReader,
    state: State,
    now: number,
    private readonly open: (note: string) => TreeHead,
  ) {
    super(reader, state, now);
  }

  /** With no lock, only a head that is read after the indexes is sure to cover them. */
  override async proven(indexes: readonly number[]): Promise<Map<number, Proven>> {
    const [note] = indexes.length > 0 ? await this.reader.get([CHECKPOINT_KEY]) : [];
    return readProven(this.reader, note === undefined ? undefined : this.open(note), indexes);
  }
}
