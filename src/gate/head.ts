import { type Checkpoint, checkpointText, openCheckpoint } from "../log/checkpoint.ts";
import { isLocalSigner, type PublicKey, parsePublicKey, type Signer } from "../log/keys.ts";
import { verifyConsistency } from "../log/merkle.ts";
import { formatNote, openNote } from "../log/note.ts";
import { consistencyRanges, positionsFor, type Range, splitNodes, Tree } from "../log/tree.ts";
import { Deadline } from "./deadline.ts";
import { GuardError } from "./errors.ts";
import type { StoreReader } from "./store.ts";

/** A head of the log that a trusted key signed. */
export interface Head extends Checkpoint {
  note: string;
  tree: Tree;
}

/** Decides which head a writer may extend, and signs the next one. */
export class HeadKeeper {
  readonly #signer: Signer;
  readonly #key: PublicKey;
  readonly #trusted: PublicKey[];
  #last?: Head;

  constructor(signer: Signer, trustedKeys: readonly string[]) {
    this.#signer = signer;
    this.#key = parsePublicKey(signer.publicKey);
    this.#trusted = [this.#key, ...trustedKeys.map(parsePublicKey)];
  }

  /** Checks the stored head. Signing on top of a forged or rewound one would vouch for it. */
  async open(reader: StoreReader, note: string | undefined): Promise<Head | undefined> {
    const last = this.#last;
    if (note === last?.note) return last;
    if (note === undefined) throw refusal("its checkpoint is gone");

    const checkpoint = this.signed(note);
    if (last && (checkpoint.size < last.size || checkpoint.origin !== last.origin)) {
      throw refusal("it was rewound or replaced since this process last saw it");
    }

    const ranges = last ? consistencyRanges(last.size, checkpoint.size) : [];
    const tree = await loadTree(reader, checkpoint.size, [[0, checkpoint.size], ...ranges]);
    try {
      if (!tree.root().equals(checkpoint.root)) throw new Error("its hashes miss its checkpoint");
      const proof = ranges.map((range) => tree.hash(range));
      if (last && !verifyConsistency(last, checkpoint, proof)) {
        throw new Error("its history changed since this process last saw it");
      }
    } catch (error) {
      throw refusal((error as Error).message);
    }
    this.#last = { ...checkpoint, note, tree };
    return this.#last;
  }

  /** Checks the signature alone, which is enough for reading. */
  signed(note: string): Checkpoint {
    if (note === this.#last?.note) return this.#last;
    try {
      return openCheckpoint(note, this.#trusted);
    } catch (error) {
      throw new GuardError(
        "store",
        `The log's checkpoint is refused: ${(error as Error).message}. After a key rotation, list the other public key in trustedKeys`,
        { cause: error },
      );
    }
  }

  /** The origin is the first key's name, and outlives that key. */
  async sign(tree: Tree, before: Head | undefined, timeoutMs: number): Promise<Head> {
    const checkpoint = {
      origin: before?.origin ?? this.#key.name,
      size: tree.size,
      root: tree.root(),
    };
    const text = checkpointText(checkpoint);
    // The store's lock is held meanwhile, so a signer that hangs must not hold it for ever.
    const deadline = new Deadline(timeoutMs);
    try {
      const signature = await deadline.within(this.#signer.sign(Buffer.from(text)), "the signer");
      const note = formatNote(text, this.#key, signature);
      if (!isLocalSigner(this.#signer)) openNote(note, [this.#key]);
      return Object.assign(checkpoint, { note, tree });
    } catch (cause) {
      const message = "The signer failed, hung, or gave a signature that its publicKey rejects";
      throw new GuardError("signer", message, { cause });
    } finally {
      deadline.release();
    }
  }

  /** Call once the head is durable. */
  remember(head: Head): void {
    if (head.size > (this.#last?.size ?? 0)) this.#last = head;
  }
}

/** As much of the stored tree as these ranges need. Nothing in it is verified yet. */
export async function loadTree(reader: StoreReader, size: number, ranges: Range[]): Promise<Tree> {
  const positions = positionsFor(ranges);
  const rows = await reader.nodes(positions);
  const nodes = positions.map((at, i) => [at, splitNodes(rows[i] ?? Buffer.of())] as const);
  return new Tree(size, new Map(nodes));
}

function refusal(why: string): GuardError {
  const message = `The log cannot be extended: ${why}. Run \`toolwarden audit verify\` on it`;
  return new GuardError("store", message, { cause: new Error(why) });
}
