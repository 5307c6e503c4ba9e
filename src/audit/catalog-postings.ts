// For each term, the positions in the log that have it, as one bitmap for each block of the log. A
// B-tree walks a whole list to find that two common terms never meet; bitmaps do it in a few reads.
import type Database from "better-sqlite3";

export const POSTINGS_SCHEMA = `
  CREATE TABLE postings (term TEXT NOT NULL, block INTEGER NOT NULL, bits BLOB NOT NULL) STRICT;
  CREATE UNIQUE INDEX postings_by_term ON postings (term, block);
`;

/** From one position up to, but not with, another. */
export type Stretch = [from: number, to: number];

const BLOCK = 65_536;
const BITMAP_BYTES = BLOCK / 8;
/** Up to this many positions are kept as a list of 16-bit offsets. */
const MAX_LISTED = 256;

export class Postings {
  readonly #sql: ReturnType<typeof prepare>;
  /** By term and block, the offsets to set, and as `~offset` those to clear. */
  readonly #changes = new Map<string, Map<number, number[]>>();
  readonly #scratch = new Int32Array(BLOCK / 32);

  constructor(db: Database.Database) {
    this.#sql = prepare(db);
  }

  set(term: string, position: number, isOn = true): void {
    const blocks = this.#changes.get(term) ?? new Map<number, number[]>();
    const [block, offset] = [Math.floor(position / BLOCK), position % BLOCK];
    const offsets = blocks.get(block) ?? [];
    offsets.push(isOn ? offset : ~offset);
    this.#changes.set(term, blocks.set(block, offsets));
  }

  flush(): void {
    for (const [term, blocks] of this.#changes) {
      for (const [block, offsets] of blocks) {
        const bits = changed(this.#sql.get.get(term, block), offsets);
        if (bits.length > 0) this.#sql.put.run(term, block, bits);
        else this.#sql.remove.run(term, block);
      }
    }
    this.discard();
  }

  discard(): void {
    this.#changes.clear();
  }

  /** The positions in the stretch that have every term, latest first. */
  *matching(terms: readonly string[], [from, to]: Stretch): Generator<number> {
    const order = [...terms];
    const common = new Int32Array(BLOCK / 32);
    for (let block = Math.floor((to - 1) / BLOCK); block >= Math.floor(from / BLOCK); block--) {
      const start = block * BLOCK;
      const [low, high] = [Math.max(from - start, 0) >> 5, (Math.min(to - start, BLOCK) - 1) >> 5];
      common.fill(-1);
      const miss = order.findIndex((term) => {
        const [latest = -1, bits] = this.#sql.latest.get(term, block) ?? [];
        if (latest === block && bits) return !and(common, this.#wordsOf(bits), low, high);
        // A rare term says which block to try next.
        block = latest + 1;
        return true;
      });
      if (miss >= 0) {
        // What ruled out this block is likely to rule out the next, and spares reading the others.
        order.unshift(...order.splice(miss, 1));
        continue;
      }
      for (let at = lastSet(common, low, high); at >= low; at = lastSet(common, low, at - 1)) {
        for (let word = common[at] as number; word !== 0; ) {
          const bit = 31 - Math.clz32(word);
          word ^= 1 << bit;
          const position = start + at * 32 + bit;
          if (position >= from && position < to) yield position;
        }
      }
    }
  }

  #wordsOf(bits: Buffer): Int32Array {
    return bits.length === BITMAP_BYTES ? bitmap(bits) : apply(this.#scratch.fill(0), listed(bits));
  }
}

/** Whether any bit is left. */
function and(into: Int32Array, other: Int32Array, low: number, high: number): boolean {
  let left = 0;
  for (let at = low; at <= high; at++) {
    const word = (into[at] as number) & (other[at] as number);
    into[at] = word;
    left |= word;
  }
  return left !== 0;
}

function lastSet(words: Int32Array, low: number, high: number): number {
  let at = high;
  while (at >= low && words[at] === 0) at--;
  return at;
}

function apply(words: Int32Array, changes: Iterable<number>): Int32Array {
  for (const change of changes) {
    const offset = change < 0 ? ~change : change;
    const [word, bit] = [words[offset >> 5] as number, 1 << (offset & 31)];
    words[offset >> 5] = change < 0 ? word & ~bit : word | bit;
  }
  return words;
}

// The driver gives each blob memory of its own, so a view of it is aligned.
function bitmap({ buffer, byteOffset }: Buffer): Int32Array {
  return new Int32Array(buffer, byteOffset, BLOCK / 32);
}

function listed({ buffer, byteOffset, length }: Buffer): Uint16Array {
  return new Uint16Array(buffer, byteOffset, length / 2);
}

function changed(bits: Buffer | undefined, changes: readonly number[]): Buffer {
  if (bits?.length === BITMAP_BYTES) {
    apply(bitmap(bits), changes);
    return bits;
  }
  const offsets = new Set(bits && listed(bits));
  for (const change of changes) {
    if (change < 0) offsets.delete(~change);
    else offsets.add(change);
  }
  const kept =
    offsets.size > MAX_LISTED
      ? apply(new Int32Array(BLOCK / 32), offsets)
      : Uint16Array.from(offsets);
  return Buffer.from(kept.buffer);
}

function prepare(db: Database.Database) {
  return {
    get: db
      .prepare<[string, number], Buffer>("SELECT bits FROM postings WHERE term = ? AND block = ?")
      .pluck(),
    latest: db
      .prepare<[string, number], [number, Buffer]>(
        "SELECT block, bits FROM postings WHERE term = ? AND block <= ? ORDER BY block DESC LIMIT 1",
      )
      .raw(),
    put: db.prepare(
      "INSERT INTO postings VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET bits = excluded.bits",
    ),
    remove: db.prepare("DELETE FROM postings WHERE term = ? AND block = ?"),
  };
}
