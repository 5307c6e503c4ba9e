// One receipt's proof, as a file that needs only the public key.
import { loadTree } from "../gate/head.ts";
import { CHECKPOINT_KEY, type StoreReader } from "../gate/store.ts";
import { readCheckpoint } from "../log/checkpoint.ts";
import { leafHash, verifyInclusion } from "../log/merkle.ts";
import { formatProof } from "../log/proof.ts";
import type { Details, Receipt } from "../log/receipt.ts";
import { inclusionRanges } from "../log/tree.ts";
import { stepOf } from "./story.ts";

/** `verifyReceipt` and `toolwarden audit verify` both take it. */
export interface ProofFile {
  receipt: Receipt;
  /** A C2SP tlog-proof. */
  proof: string;
  details?: Details;
}

/** The store holds a receipt, or details, that its checkpoint does not vouch for. */
export class UnprovableError extends Error {
  constructor(index: number, why: string) {
    super(`Receipt ${index} cannot be proved: ${why}. Run \`toolwarden audit verify\``);
  }
}

/**
 * Gives nothing if the log has no such receipt. Details are left out unless they are asked for, and
 * are not there once erased. The signature is for whoever gets the file to check.
 */
export async function prove(
  store: StoreReader,
  index: number,
  options: { details?: boolean } = {},
): Promise<ProofFile | undefined> {
  if (!Number.isSafeInteger(index) || index < 0) return undefined;
  const [entry] = await store.entriesAt([index]);
  if (!entry) return undefined;
  // Read second, so that it covers the entry while the log grows.
  const [note] = await store.get([CHECKPOINT_KEY]);
  const head = note === undefined ? undefined : readCheckpoint(note);
  if (!note || !head || index >= head.size) {
    throw new UnprovableError(index, "no checkpoint covers it");
  }

  const ranges = inclusionRanges(index, head.size);
  const tree = await loadTree(store, head.size, ranges);
  try {
    const path = ranges.map((range) => tree.hash(range));
    if (!verifyInclusion(leafHash(entry.receipt), index, head, path)) {
      throw new Error("it or the tree was changed");
    }
  } catch (error) {
    throw new UnprovableError(index, (error as Error).message);
  }

  const { receipt, details, state } = stepOf(entry);
  const file = { receipt, proof: formatProof(tree, index, note) };
  if (!options.details) return file;
  if (state === "altered") throw new UnprovableError(index, "its details were changed");
  return details ? { ...file, details } : file;
}
