import { canonicalJson } from "../log/json.ts";
import { leafHash } from "../log/merkle.ts";
import type { Receipt } from "../log/receipt.ts";
import { Tree } from "../log/tree.ts";
import type { Head } from "./head.ts";
import type { StoredEntry, StoreReader } from "./store.ts";

/** A receipt's place in the log. */
export interface Leaf {
  index: number;
  hash: Buffer;
}

/** One transaction, as the jobs that share it see it. Nothing reaches the store until its end. */
export class Commit {
  readonly state = new Map<string, string | undefined>();
  readonly erased: number[] = [];
  readonly #appended: (Leaf & Omit<StoredEntry, "nodes">)[] = [];

  constructor(
    readonly reader: StoreReader,
    readonly head: Head | undefined,
    /** The store's clock, in epoch milliseconds. */
    readonly now: number,
  ) {}

  append(receipt: Receipt, details: string | null = null): Leaf {
    const text = canonicalJson(receipt);
    const index = (this.head?.size ?? 0) + this.#appended.length;
    const leaf = { index, hash: leafHash(text), receipt: text, details };
    this.#appended.push(leaf);
    return leaf;
  }

  /** Returns a function that takes back all that was done since, so that a job fails alone. */
  savepoint(): () => void {
    const appended = this.#appended.length;
    const erased = this.erased.length;
    return () => {
      this.#appended.length = appended;
      this.erased.length = erased;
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
