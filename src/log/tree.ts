import { EMPTY_ROOT, HASH_SIZE, nodeHash } from "./merkle.ts";

/** The leaves from `from` up to, but not including, `to`. */
export type Range = readonly [from: number, to: number];

/**
 * The part of a Merkle tree that is in memory.
 *
 * Each leaf carries its `nodes`: its own hash, then the root of every perfect subtree that it
 * completes, smallest first. That averages two hashes a leaf, fits in the receipt's own row, and
 * lets any root or proof be built from O(log n) rows.
 */
export class Tree {
  #size: number;
  readonly #nodes: Map<number, Buffer[]>;
  readonly #edges = new Map<number, Buffer>();

  constructor(size = 0, nodes = new Map<number, Buffer[]>()) {
    this.#size = size;
    this.#nodes = nodes;
  }

  get size(): number {
    return this.#size;
  }

  /** Returns the new leaf's nodes. */
  append(leaf: Buffer): Buffer[] {
    const position = this.#size++;
    const nodes = [leaf];
    let top = leaf;
    for (let width = 1; this.#size % (2 * width) === 0; width *= 2) {
      top = nodeHash(this.#perfect(position - width, nodes.length - 1), top);
      nodes.push(top);
    }
    this.#nodes.set(position, nodes);
    if (this.#edges.size > 0) this.#edges.clear();
    return nodes;
  }

  root(): Buffer {
    return this.#size === 0 ? EMPTY_ROOT : this.hash([0, this.#size]);
  }

  /** The root of a subtree: a range that a proof names, or one that starts at 0. */
  hash([from, to]: Range): Buffer {
    const level = levelOf(to - from);
    const split = from + widthOf(level);
    const left = this.#perfect(split - 1, level);
    if (split === to) return left;
    if (to !== this.#size) return nodeHash(left, this.hash([split, to]));

    // Every proof in a shared commit passes the same few nodes on the right edge.
    const edge = this.#edges.get(from) ?? nodeHash(left, this.hash([split, to]));
    this.#edges.set(from, edge);
    return edge;
  }

  /** A copy with only what is needed to go on appending. */
  frontier(): Tree {
    const kept = positionsFor([[0, this.#size]]).map(
      (position) => [position, this.#nodes.get(position) ?? []] as const,
    );
    return new Tree(this.#size, new Map(kept));
  }

  #perfect(position: number, level: number): Buffer {
    const node = this.#nodes.get(position)?.[level];
    if (node?.length !== HASH_SIZE) {
      throw new RangeError(`the tree's hashes at receipt ${position} are missing`);
    }
    return node;
  }
}

export function splitNodes(bytes: Buffer): Buffer[] {
  const count = Math.floor(bytes.length / HASH_SIZE);
  return Array.from({ length: count }, (_, i) =>
    bytes.subarray(i * HASH_SIZE, (i + 1) * HASH_SIZE),
  );
}

/** The leaves whose nodes are needed to hash these ranges. */
export function positionsFor(ranges: Range[]): number[] {
  const positions = new Set<number>();
  for (let [from, to] of ranges) {
    while (from < to) {
      from += widthOf(levelOf(to - from));
      positions.add(from - 1);
    }
  }
  return [...positions];
}

/** The subtrees whose roots prove that a leaf is in a tree, its sibling first. */
export function inclusionRanges(index: number, size: number): Range[] {
  return descend(index, size, (from, to) => to - from === 1).siblings;
}

/** The subtrees whose roots prove that a tree of `size` leaves extends one of `earlier` leaves. */
export function consistencyRanges(earlier: number, size: number): Range[] {
  const { reached, siblings } = descend(earlier - 1, size, (_, to) => to === earlier);
  return reached[0] === 0 ? siblings : [reached, ...siblings];
}

function descend(
  leaf: number,
  size: number,
  arrived: (from: number, to: number) => boolean,
): { reached: Range; siblings: Range[] } {
  const siblings: Range[] = [];
  let from = 0;
  let to = size;
  while (!arrived(from, to)) {
    const split = from + widthOf(levelOf(to - from - 1));
    siblings.push(leaf < split ? [split, to] : [from, split]);
    if (leaf < split) to = split;
    else from = split;
  }
  return { reached: [from, to], siblings: siblings.reverse() };
}

/** The height of the largest perfect subtree that fits in this many leaves. */
function levelOf(leaves: number): number {
  return leaves < 2 ** 32 ? 31 - Math.clz32(leaves) : 32 + levelOf(Math.floor(leaves / 2 ** 32));
}

/** A shift is much quicker than a power, but has only 31 bits. */
function widthOf(level: number): number {
  return level < 31 ? 1 << level : 2 ** level;
}
