import { Damage, LogChecker } from "../log/checker.ts";
import { type Checkpoint, openCheckpoint } from "../log/checkpoint.ts";
import { type PublicKey, parsePublicKey } from "../log/keys.ts";
import { HaltChecker } from "./halts.ts";
import { CHECKPOINT_KEY, pages, type StoreReader } from "./store.ts";

export interface VerifyOptions {
  /** The keys that may have signed the log. */
  publicKeys: readonly string[];
  /** A checkpoint kept somewhere else. Only against one does a cut-off tail show. */
  checkpoint?: string;
}

export type Verification =
  | {
      ok: true;
      origin: string;
      size: number;
      /** How many receipts have had their details erased. */
      erased: number;
      /** How many calls were allowed on an approval. Each had its votes before it. */
      approved: number;
      /** The size of the kept checkpoint, if one was given. */
      kept?: number;
    }
  | { ok: false; damage: { index?: number; message: string } };

/** Checks the signature, the tree, every receipt, its details, its votes and the halts. Stops at the first damage. */
export function verifyLog(store: StoreReader, options: VerifyOptions): Promise<Verification> {
  return verifyWith(options, async (checker, keys) => {
    let head = await readHead(store, keys);
    const [first] = await store.entries(Number.MIN_SAFE_INTEGER, 1);
    if (first && first.index < 0) throw unsigned(first.index);
    for (;;) {
      for await (const page of pages(store, checker.size, head.size)) checker.add(page);
      checker.reach(head);

      // The log may be in use. A later head explains more rows, or a fresh erasure; nothing else does.
      const [beyond] = await store.entries(head.size, 1);
      const latest = await readHead(store, keys);
      if (beyond && latest.size <= head.size) throw unsigned(beyond.index);
      if (checker.isComplete || latest.size <= head.size) return head;
      head = latest;
    }
  });
}

/** `feed` gives the checker every receipt, and returns the head that they reached. */
export async function verifyWith(
  options: VerifyOptions,
  feed: (checker: LogChecker, keys: PublicKey[]) => Promise<Checkpoint>,
): Promise<Verification> {
  const keys = options.publicKeys.map(parsePublicKey);
  try {
    const kept =
      options.checkpoint === undefined
        ? undefined
        : openSigned(options.checkpoint, keys, "The kept checkpoint");
    const checker = new LogChecker(new HaltChecker(), kept);
    const head = await feed(checker, keys);
    checker.finish(head);
    return {
      ok: true,
      origin: head.origin,
      size: head.size,
      erased: checker.erased,
      approved: checker.approvals.uses,
      kept: kept?.size,
    };
  } catch (error) {
    if (!(error instanceof Damage)) throw error;
    return { ok: false, damage: { index: error.index, message: error.message } };
  }
}

function unsigned(index: number): Damage {
  return new Damage("No checkpoint covers it: it was added without the key", index);
}

async function readHead(store: StoreReader, keys: PublicKey[]): Promise<Checkpoint> {
  const [note] = await store.get([CHECKPOINT_KEY]);
  if (note !== undefined) return openSigned(note, keys, "The log's checkpoint");
  throw new Damage("The store has no checkpoint: nothing was ever recorded, or it was removed");
}

export function openSigned(note: string, keys: PublicKey[], subject: string): Checkpoint {
  try {
    return openCheckpoint(note, keys);
  } catch (error) {
    throw new Damage(`${subject} is refused: ${(error as Error).message}`);
  }
}
