// RFC 6962 hashing and proof checking. Sizes pass 32 bits, so there are no bit operators here.
import { hash } from "node:crypto";

export const HASH_SIZE = 32;
export const EMPTY_ROOT = hash("sha256", "", "buffer");

const pair = Buffer.alloc(1 + 2 * HASH_SIZE, 0x01);

export function leafHash(entry: string | Uint8Array): Buffer {
  const bytes = typeof entry === "string" ? `\0${entry}` : Buffer.concat([Buffer.of(0), entry]);
  return sha256(bytes);
}

/** Both hashes must be 32 bytes long. */
export function nodeHash(left: Uint8Array, right: Uint8Array): Buffer {
  pair.set(left, 1);
  pair.set(right, 1 + HASH_SIZE);
  return sha256(pair);
}

/** By way of text, the Buffer comes from Node's pool, which is nearly twice as fast. */
function sha256(bytes: string | Uint8Array): Buffer {
  return Buffer.from(hash("sha256", bytes, "binary"), "latin1");
}

export interface TreeHead {
  size: number;
  root: Buffer;
}

export function verifyInclusion(
  leaf: Buffer,
  index: number,
  head: TreeHead,
  proof: Buffer[],
): boolean {
  if (!(index >= 0 && index < head.size)) return false;
  return climb(leaf, index, head.size - 1, proof)?.root.equals(head.root) ?? false;
}

/** Whether `later` is `earlier` with leaves appended. */
export function verifyConsistency(earlier: TreeHead, later: TreeHead, proof: Buffer[]): boolean {
  if (earlier.size < 1 || earlier.size > later.size) return false;
  if (earlier.size === later.size) return proof.length === 0 && earlier.root.equals(later.root);

  let node = earlier.size - 1;
  let last = later.size - 1;
  while (node % 2 === 1) [node, last] = [half(node), half(last)];
  // When the earlier tree is one perfect subtree, the proof leaves its root out.
  const [seed, ...siblings] = node === 0 ? [earlier.root, ...proof] : proof;
  const climbed = seed && climb(seed, node, last, siblings);
  if (!climbed?.root.equals(later.root)) return false;
  return climbed.left
    .reduce((root, sibling) => nodeHash(sibling, root), seed as Buffer)
    .equals(earlier.root);
}

/** Folds siblings into a node. The `left` ones alone make the tree that ends at that node. */
function climb(
  seed: Buffer,
  node: number,
  last: number,
  siblings: Buffer[],
): { root: Buffer; left: Buffer[] } | undefined {
  if ([seed, ...siblings].some(({ length }) => length !== HASH_SIZE)) return undefined;
  let root = seed;
  const left: Buffer[] = [];
  for (const sibling of siblings) {
    if (last === 0) return undefined;
    if (node % 2 === 1 || node === last) {
      root = nodeHash(sibling, root);
      left.push(sibling);
      while (node % 2 === 0 && node !== 0) [node, last] = [half(node), half(last)];
    } else {
      root = nodeHash(root, sibling);
    }
    [node, last] = [half(node), half(last)];
  }
  return last === 0 ? { root, left } : undefined;
}

function half(value: number): number {
  return Math.floor(value / 2);
}
