import { ApprovalChecker } from "./approval-checker.ts";
import type { Checkpoint } from "./checkpoint.ts";
import { canonicalJson, digest } from "./json.ts";
import { leafHash } from "./merkle.ts";
import { RECEIPT_VERSION, type Receipt } from "./receipt.ts";
import { Tree } from "./tree.ts";

/** What is wrong with a log, and at which receipt if that can be told. */
export class Damage extends Error {
  constructor(
    message: string,
    readonly index?: number,
  ) {
    super(message);
  }
}

export interface Entry {
  index: number;
  receipt: string;
  details: string | null;
  /** The stored hashes. They prove nothing, but they show where a change was made. An export has none. */
  nodes?: Buffer;
}

/** Follows one rule through a log. It says what is wrong with the next receipt, if anything. */
export interface RuleChecker {
  add(receipt: Receipt): string | undefined;
}

/** Checks a log from its first receipt on, without holding it in memory. Throws `Damage`. */
export class LogChecker {
  erased = 0;
  readonly approvals = new ApprovalChecker();
  #tree = new Tree();
  /** Receipts whose details are gone, and for which no erasure has come yet. */
  readonly #missing = new Set<number>();

  constructor(
    private readonly halts: RuleChecker,
    private readonly kept?: Checkpoint,
  ) {}

  get size(): number {
    return this.#tree.size;
  }

  get isComplete(): boolean {
    return this.#missing.size === 0;
  }

  add(entries: Iterable<Entry>): void {
    for (const entry of entries) this.#add(entry);
    this.#tree = this.#tree.frontier();
  }

  /** Call when every receipt under this head has been added. */
  reach(head: Checkpoint): void {
    if (this.size < head.size) {
      throw new Damage(`It is missing: the checkpoint covers ${head.size} receipts`, this.size);
    }
    if (!this.#tree.root().equals(head.root)) {
      throw new Damage(
        "The receipts are not the ones that were signed: one was changed, or the tree was rebuilt",
      );
    }
  }

  finish(head: Checkpoint): void {
    const [index] = this.#missing;
    if (index !== undefined)
      throw new Damage("Its details are gone, with no erasure receipt", index);
    const { kept } = this;
    if (kept && kept.origin !== head.origin) {
      throw new Damage(`The kept checkpoint is of another log, ${JSON.stringify(kept.origin)}`);
    }
    if (kept && kept.size > head.size) {
      throw new Damage(`The tail is cut off: the kept checkpoint covers ${kept.size}`, head.size);
    }
  }

  #add({ index, receipt: text, details, nodes }: Entry): void {
    if (index !== this.size) throw new Damage("It is missing", this.size);
    const hashes = this.#tree.append(leafHash(text));
    if (nodes && !Buffer.concat(hashes).equals(nodes)) {
      throw new Damage("It does not match the tree: the receipt or its hashes were changed", index);
    }
    if (this.size === this.kept?.size && !this.#tree.root().equals(this.kept.root)) {
      throw new Damage(`The first ${this.size} receipts differ from those of the kept checkpoint`);
    }

    const receipt = parseReceipt(text, index);
    if (details === null) {
      if (receipt.details !== undefined) this.#missing.add(index);
    } else if (digest(details) !== receipt.details) {
      throw new Damage("Its details were changed", index);
    }
    const fault = this.#faultIn(receipt);
    if (fault) throw new Damage(fault, index);
    if (receipt.kind === "erasure" && Array.isArray(receipt.erased)) {
      for (const erased of receipt.erased) if (this.#missing.delete(erased)) this.erased++;
    }
  }

  /** No signature has vouched for the receipt yet, so it may have any shape. */
  #faultIn(receipt: Receipt): string | undefined {
    try {
      return this.approvals.add(receipt) ?? this.halts.add(receipt);
    } catch {
      return `It lacks a field that a ${receipt.kind} needs`;
    }
  }
}

function parseReceipt(text: string, index: number): Receipt {
  let receipt: Receipt;
  try {
    receipt = JSON.parse(text);
    // Two spellings of one key would let two readers see two receipts.
    if (canonicalJson(receipt) !== text || !receipt.kind) throw new SyntaxError("Not canonical");
  } catch {
    throw new Damage("It is not a receipt in canonical JSON", index);
  }
  if (typeof receipt.v !== "number") throw new Damage("It names no receipt format", index);
  if (receipt.v !== RECEIPT_VERSION) {
    throw new Damage(`It has receipt format ${receipt.v}. Upgrade toolwarden to read it`, index);
  }
  return receipt;
}
