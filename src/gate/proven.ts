// Whoever can write to the database can write rows, but cannot put a receipt under a signed head.
import { digest } from "../log/json.ts";
import { leafHash, type TreeHead, verifyConsistency, verifyInclusion } from "../log/merkle.ts";
import type { Details, Receipt } from "../log/receipt.ts";
import { consistencyRanges, inclusionRanges, Tree } from "../log/tree.ts";
import { loadTree } from "./head.ts";
import type { StoredEntry, StoreReader } from "./store.ts";

/** A receipt that is in the signed log. */
export interface Proven {
  index: number;
  receipt: Receipt;
  /** Absent if they are erased, or are not the ones that were signed. */
  details?: Details;
}

/** By index, a receipt's hash and the latest head that it was found under. The oldest come first. */
type Memory = Map<number, { hash: Buffer; head: TreeHead }>;

const FEW = 4;
const MAX_REMEMBERED = 20_000;
const memories = new WeakMap<StoreReader, Memory>();

/** By index, those of the receipts that the head vouches for. */
export async function readProven(
  reader: StoreReader,
  head: TreeHead | undefined,
  wanted: readonly number[],
): Promise<Map<number, Proven>> {
  const proven = new Map<number, Proven>();
  const size = head?.size ?? 0;
  const indexes = wanted.filter((index) => Number.isInteger(index) && index >= 0 && index < size);
  if (!head || indexes.length === 0) return proven;

  // One request's few receipts are as quick to prove afresh.
  const memory = indexes.length > FEW ? memoryOf(reader) : undefined;
  const known = memory && (await recall(reader, head, memory, indexes));
  const paths = indexes.map((index) => (known?.has(index) ? [] : inclusionRanges(index, size)));
  const [entries, tree] = await Promise.all([
    reader.entriesAt(indexes),
    loadTree(reader, size, paths.flat()),
  ]);
  const kept = { size, root: head.root };
  for (const [i, entry] of entries.entries()) {
    if (!entry) continue;
    const hash = leafHash(entry.receipt);
    const path = (paths[i] ?? []).map((range) => tree.hash(range));
    if (known?.get(entry.index)?.equals(hash) ?? verifyInclusion(hash, entry.index, head, path)) {
      proven.set(entry.index, provenFrom(entry));
      memory?.delete(entry.index);
      memory?.set(entry.index, { hash, head: kept });
    }
  }
  return proven;
}

/** A receipt under one head is under every head that extends it, and one proof shows that for all. */
async function recall(
  reader: StoreReader,
  head: TreeHead,
  memory: Memory,
  indexes: readonly number[],
): Promise<Map<number, Buffer>> {
  const found = indexes.map((index) => [index, memory.get(index)] as const);
  const earlier = [...new Set(found.flatMap(([, leaf]) => leaf?.head ?? []))].filter(
    ({ size }) => size <= head.size,
  );
  const paths = earlier.map(({ size }) => consistencyRanges(size, head.size));
  const tree =
    paths.flat().length > 0 ? await loadTree(reader, head.size, paths.flat()) : new Tree();
  const proofs = paths.map((path) => path.map((range) => tree.hash(range)));
  const extended = new Set(
    earlier.filter((old, i) => verifyConsistency(old, head, proofs[i] ?? [])),
  );
  return new Map(
    found.flatMap(([index, leaf]) => (leaf && extended.has(leaf.head) ? [[index, leaf.hash]] : [])),
  );
}

function memoryOf(reader: StoreReader): Memory {
  const memory: Memory = memories.get(reader) ?? new Map();
  memories.set(reader, memory);
  for (const index of memory.keys()) {
    if (memory.size <= MAX_REMEMBERED) break;
    memory.delete(index);
  }
  return memory;
}

export function provenFrom({ index, receipt: text, details }: Omit<StoredEntry, "nodes">): Proven {
  const receipt: Receipt = JSON.parse(text);
  const isIntact = details !== null && digest(details) === receipt.details;
  return { index, receipt, details: isIntact ? JSON.parse(details) : undefined };
}
