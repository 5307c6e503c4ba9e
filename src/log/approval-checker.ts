import type { DecisionReceipt, Receipt, VoteReceipt } from "./receipt.ts";
import { Tally } from "./tally.ts";

/** Follows every approval through a log: a call that ran on one must have had its votes before it. */
export class ApprovalChecker {
  /** How many calls were allowed on an approval. */
  uses = 0;
  readonly #tallies = new Map<string | undefined, Tally>();
  /** By decision, the uses that have no outcome yet. */
  readonly #running = new Map<string, Tally>();

  /** Says what is wrong with the next receipt, if anything. */
  add(receipt: Receipt): string | undefined {
    switch (receipt.kind) {
      case "decision":
        return this.#decision(receipt);
      case "vote":
        return this.#vote(receipt);
      case "withdrawal":
        this.#tallies.get(receipt.approval)?.add(receipt);
        return undefined;
      case "outcome":
        this.#running.get(receipt.decision)?.add(receipt);
        this.#running.delete(receipt.decision);
        return undefined;
      default:
        return undefined;
    }
  }

  #decision(receipt: DecisionReceipt): string | undefined {
    const { approval, effect, verdicts, request, repeats } = receipt;
    if (request) {
      if (!approval || this.#tallies.has(approval)) return "It opens an approval under no new id";
      if (!request.quorums.length || !request.quorums.every((quorum) => quorum >= 1)) {
        return "It opens an approval that needs no vote";
      }
      this.#tallies.set(approval, new Tally(receipt));
    }
    if (effect !== "allow") return undefined;
    if (!approval && !verdicts.some((verdict) => verdict.effect === "ask")) return undefined;

    const tally = this.#tallies.get(approval);
    if (!tally) return "It allowed a call that needed an approval, and none was requested";
    const same = ["tool", "principal", "tenant", "session", "provider", "capability"] as const;
    if (same.some((key) => receipt[key] !== tally.request[key])) {
      return "It used the approval of another call";
    }
    const time = Date.parse(receipt.time);
    const status = tally.status(time);
    const isRepeat = repeats !== undefined && tally.uses.has(repeats) && time < tally.expires;
    if (status !== "approved" && !isRepeat) {
      return `It allowed a call on an approval that was ${status === "used" ? "already used" : status}`;
    }
    tally.add(receipt);
    this.#running.set(receipt.id, tally);
    this.uses++;
    return undefined;
  }

  #vote(receipt: VoteReceipt): string | undefined {
    const tally = this.#tallies.get(receipt.approval);
    if (!tally) return "It is a vote on an approval that was never requested";
    if (tally.isOwnCall(receipt.approver)) return "It is a vote on the approver's own call";
    if (tally.hasVoted(receipt.approver)) return "It is one approver's second vote";
    tally.add(receipt);
    return undefined;
  }
}
