// Keeps a catalog up with a log, a slice at a time, so that the server answers in between.
import { setImmediate as breathe } from "node:timers/promises";
import { loadTree } from "../gate/head.ts";
import { CHECKPOINT_KEY, type StoreReader } from "../gate/store.ts";
import { Damage } from "../log/checker.ts";
import { type Checkpoint, openCheckpoint } from "../log/checkpoint.ts";
import { type PublicKey, parsePublicKey } from "../log/keys.ts";
import { leafHash } from "../log/merkle.ts";
import type { Tree } from "../log/tree.ts";
import type { Catalog } from "./catalog.ts";

export const SLICE = 500;

export class Follower {
  /** Called when the log no longer starts with what the catalog held. */
  onOtherLog?: () => void;
  readonly #keys: PublicKey[];
  #last?: { note: string; head: Checkpoint };
  /** The head that the catalog was last brought level with. */
  #reached?: Checkpoint;
  #running?: Promise<void>;
  #isStale = false;

  constructor(
    private readonly store: StoreReader,
    private readonly catalog: Catalog,
    publicKeys: readonly string[],
    private readonly signal: AbortSignal,
  ) {
    this.#keys = publicKeys.map(parsePublicKey);
  }

  /** The signed head, or nothing for an empty store. Throws `Damage` if no trusted key signed it. */
  async head(): Promise<Checkpoint | undefined> {
    const [note] = await this.store.get([CHECKPOINT_KEY]);
    if (note === undefined) return undefined;
    try {
      if (note !== this.#last?.note) this.#last = { note, head: openCheckpoint(note, this.#keys) };
      return this.#last.head;
    } catch (error) {
      throw new Damage(`The log's checkpoint is refused: ${(error as Error).message}`);
    }
  }

  hasReached(head: Checkpoint | undefined): boolean {
    return head === this.#reached && !this.#running;
  }

  /** Resolves once the catalog holds all that is signed now. One run serves every caller. */
  follow(): Promise<void> {
    this.#isStale = true;
    this.#running ??= this.#run();
    return this.#running;
  }

  /** Starts afresh, for a catalog that took in damage which has since been mended. */
  async forget(): Promise<void> {
    while (this.#running) await this.#running;
    this.catalog.empty();
    await this.follow();
  }

  async #run(): Promise<void> {
    try {
      do {
        this.#isStale = false;
        await this.#reach(await this.head());
      } while (this.#isStale && !this.signal.aborted);
    } finally {
      this.#running = undefined;
    }
  }

  async #reach(head: Checkpoint | undefined): Promise<void> {
    if (head && head === this.#reached && head.size === this.catalog.progress.size) return;
    const { size: had, root } = this.catalog.progress;
    const isSameLog =
      had <= (head?.size ?? 0) && (!root || root.equals((await this.#treeOf(had)).root()));
    if (!isSameLog) {
      this.catalog.empty();
      this.onOtherLog?.();
    }

    while (head && this.catalog.progress.size < head.size) {
      if (this.signal.aborted) return;
      await this.#slice(head);
      if (this.catalog.progress.size < head.size) await breathe();
    }
    this.#reached = head;
  }

  /** Hashes what it reads, so that a row which is changed now and put back later cannot hide. */
  async #slice(head: Checkpoint): Promise<void> {
    const before = this.catalog.progress;
    const entries = await this.store.entries(before.size, Math.min(SLICE, head.size - before.size));
    const signed = entries.filter(({ index }) => index < head.size);
    const size = (signed.at(-1)?.index ?? -1) + 1;
    if (size === 0) throw new Damage("It is missing", before.size);

    const [tree, stored] = await Promise.all([this.#treeOf(before.size), this.#treeOf(size)]);
    const isJoined = !before.root || before.root.equals(tree.root());
    for (const { receipt } of signed) tree.append(leafHash(receipt));
    const root = stored.root();
    const isSound =
      isJoined && tree.root().equals(root) && (size < head.size || root.equals(head.root));
    this.catalog.add(signed, { size, root, doubted: isSound ? before.doubted : 1 });
  }

  async #treeOf(size: number): Promise<Tree> {
    const tree = await loadTree(this.store, size, [[0, size]]);
    try {
      tree.root();
      return tree;
    } catch (error) {
      throw new Damage(`The log cannot be read: ${(error as Error).message}`);
    }
  }
}
