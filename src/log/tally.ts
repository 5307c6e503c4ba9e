// What the receipts of one approval add up to. The gate decides by it, and the auditor checks by it.
import type { DecisionReceipt, Receipt, VoteReceipt } from "./receipt.ts";

export const STATUSES = [
  "pending",
  "approved",
  "rejected",
  "withdrawn",
  "expired",
  "used",
] as const;
export type ApprovalStatus = (typeof STATUSES)[number];

export class Tally {
  readonly expires: number;
  readonly votes: VoteReceipt[] = [];
  /** The decisions that it allowed, but for those that never started. */
  readonly uses = new Set<string>();
  readonly #quorums: readonly number[];
  #isWithdrawn = false;

  constructor(readonly request: DecisionReceipt) {
    this.expires = Date.parse(request.request?.expires ?? "");
    this.#quorums = request.request?.quorums ?? [];
  }

  add(receipt: Receipt): void {
    if (receipt.kind === "outcome") {
      if (receipt.status === "not-started") this.uses.delete(receipt.decision);
    } else if ("approval" in receipt && receipt.approval === this.request.approval) {
      if (receipt.kind === "vote") this.votes.push(receipt);
      else if (receipt.kind === "withdrawal") this.#isWithdrawn = true;
      else if (receipt.effect === "allow") this.uses.add(receipt.id);
    }
  }

  status(now: number): ApprovalStatus {
    if (this.uses.size > 0) return "used";
    if (this.#isWithdrawn) return "withdrawn";
    if (this.votes.some(({ vote }) => vote !== "approve")) return "rejected";
    if (!(now < this.expires)) return "expired";
    return this.#quorums.every((quorum, i) => this.count(i) >= quorum) ? "approved" : "pending";
  }

  /** How many people have approved under the terms at this place. */
  count(terms: number): number {
    const people = this.votes
      .filter(({ vote, meets }) => vote === "approve" && meets.includes(terms))
      .map(({ approver }) => personOf(approver));
    return new Set(people).size;
  }

  isOwnCall(id: string): boolean {
    return personOf(id) === personOf(this.request.principal ?? "");
  }

  hasVoted(id: string): boolean {
    return this.votes.some(({ approver }) => personOf(approver) === personOf(id));
  }
}

/** Two systems may spell one person's id in different case, and that must not make two people. */
function personOf(id: string): string {
  return id.normalize("NFKC").trim().toLowerCase();
}
