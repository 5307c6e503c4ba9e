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
  readonly #common = new Int32Array(BLOCK / 32);
  readonly #other = new Int32Array(BLOCK / 32);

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
    for (let block = Math.floor((to - 1) / BLOCK); block >= Math.floor(from / BLOCK); block--) {
      const found: Buffer[] = [];
      for (const term of terms) {
        const [latest = -1, bits] = this.#sql.latest.get(term, block) ?? [];
        if (latest === block && bits) {
          found.push(bits);
          continue;
        }
        // A rare term says which block to try next.
        block = latest + 1;
        break;
      }
      if (found.length < terms.length) continue;
      const start = block * BLOCK;
      for (const offset of this.#intersect(found, from - start, to - start)) yield start + offset;
    }
  }

  *#intersect(found: Buffer[], from: number, to: number): Generator<number> {
    const [common, other] = [this.#common, this.#other];
    const [low, high] = [Math.max(from, 0) >> 5, (Math.min(to, BLOCK) - 1) >> 5];
    for (const [i, bits] of found.entries()) {
      expand(bits, i === 0 ? common : other);
      if (i > 0) and(common, other, low, high);
    }
    for (let at = lastSet(common, low, high); at >= low; at = lastSet(common, low, at - 1)) {
      for (let word = common[at] as number; word !== 0; ) {
        const bit = 31 - Math.clz32(word);
        word ^= 1 << bit;
        const offset = at * 32 + bit;
        if (offset >= from && offset < to) yield offset;
      }
    }
  }
}

function and(into: Int32Array, other: Int32Array, low: number, high: number): void {
  for (let at = low; at <= high; at++) into[at] = (into[at] as number) & (other[at] as number);
}

function lastSet(words: Int32Array, low: number, high: number): number {
  let at = high;
  while (at >= low && words[at] === 0) at--;
  return at;
}

function expand(bits: Buffer, into: Int32Array): void {
  if (bits.length === BITMAP_BYTES) new Uint8Array(into.buffer).set(bits);
  else apply(into.fill(0), listed(bits));
}

function apply(words: Int32Array, changes: Iterable<number>): Int32Array {
  for (const change of changes) {
    const offset = change < 0 ? ~change : change;
    const [word, bit] = [words[offset >> 5] as number, 1 << (offset & 31)];
    words[offset >> 5] = change < 0 ? word & ~bit : word | bit;
  }
  return words;
}

function listed(bits: Buffer = Buffer.of()): Uint16Array {
  return new Uint16Array(Uint8Array.from(bits).buffer);
}

function changed(bits: Buffer | undefined, changes: readonly number[]): Buffer {
  if (bits?.length === BITMAP_BYTES) {
    return Buffer.from(apply(new Int32Array(new Uint8Array(bits).buffer), changes).buffer);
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
