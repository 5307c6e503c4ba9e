// Whoever can write to the database can write rows, but cannot put a receipt under a signed head.
import { digest } from "../log/json.ts";
import { leafHash, type TreeHead, verifyInclusion } from "../log/merkle.ts";
import type { Details, Receipt } from "../log/receipt.ts";
import { inclusionRanges } from "../log/tree.ts";
import { loadTree } from "./head.ts";
import type { StoredEntry, StoreReader } from "./store.ts";

/** A receipt that is in the signed log. */
export interface Proven {
  index: number;
  receipt: Receipt;
  /** Absent if they are erased, or are not the ones that were signed. */
  details?: Details;
}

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

  const paths = indexes.map((index) => inclusionRanges(index, size));
  const [entries, tree] = await Promise.all([
    reader.entriesAt(indexes),
    loadTree(reader, size, paths.flat()),
  ]);
  for (const [i, entry] of entries.entries()) {
    const path = (paths[i] ?? []).map((range) => tree.hash(range));
    if (entry && verifyInclusion(leafHash(entry.receipt), entry.index, head, path)) {
      proven.set(entry.index, provenFrom(entry));
    }
  }
  return proven;
}

export function provenFrom({ index, receipt: text, details }: Omit<StoredEntry, "nodes">): Proven {
  const receipt: Receipt = JSON.parse(text);
  const isIntact = details !== null && digest(details) === receipt.details;
  return { index, receipt, details: isIntact ? JSON.parse(details) : undefined };
}
