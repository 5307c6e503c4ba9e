// Who may see a request, and who may vote on it.
import type { VoteReceipt } from "../../log/receipt.ts";
import type { Call, Principal } from "../call.ts";
import { callOf } from "../details.ts";
import { VoteRefusedError } from "../errors.ts";
import type { Request } from "./request.ts";
import { termsOf } from "./view.ts";

/** Evaluates the `when` of terms. The policy language stands above the gate, so it is handed in. */
export type ApproverCondition = (
  when: string,
  call: Call,
  approver: Principal,
  now: number,
) => boolean;

/** Where one approver stands with a request. */
export interface Standing {
  hasVoted: boolean;
  mayApprove: boolean;
  mayReject: boolean;
}

/** The same answer for another tenant's request as for none, so that an id tells nothing. */
export function unknownRequest(): VoteRefusedError {
  return new VoteRefusedError(
    "unknown",
    "There is no such request. Check the id, the store and the tenant",
  );
}

export class Eligibility {
  constructor(private readonly holds: ApproverCondition) {}

  maySee(request: Request, person: Principal): boolean {
    return isOfTenant(request, person) || termsOf(request).some(({ anyTenant }) => anyTenant);
  }

  /** The places of the terms under which this person's vote would count. */
  termsMet(request: Request, approver: Principal, now: number): number[] {
    const { tally, details } = request;
    if (!details || tally.isOwnCall(approver.id)) return [];
    return termsOf(request).flatMap(({ roles, when, anyTenant }, i) => {
      const isMet =
        (anyTenant || isOfTenant(request, approver)) &&
        (!roles || roles.some((role) => approver.roles?.includes(role))) &&
        (when === undefined || this.holds(when, callOf(tally.request, details), approver, now));
      return isMet ? [i] : [];
    });
  }

  /** Nothing, unless they meet the request's terms or have voted on it. */
  standing(request: Request, approver: Principal, now: number): Standing | undefined {
    if (!this.maySee(request, approver)) return undefined;
    const hasVoted = request.tally.hasVoted(approver.id);
    if (!hasVoted && this.termsMet(request, approver, now).length === 0) return undefined;
    return {
      hasVoted,
      mayApprove: !this.refusal(request, approver, "approve", now),
      mayReject: !this.refusal(request, approver, "reject", now),
    };
  }

  refusal(
    request: Request,
    approver: Principal,
    vote: VoteReceipt["vote"],
    now: number,
  ): VoteRefusedError | undefined {
    const { tally, details } = request;
    const status = tally.status(now);
    if (!this.maySee(request, approver)) return unknownRequest();
    // An approval that is not used yet can still be stopped.
    if (status !== "pending" && !(status === "approved" && vote === "reject")) {
      return new VoteRefusedError("closed", `The request takes no more votes: it is ${status}`);
    }
    if (!details) {
      return new VoteRefusedError(
        "closed",
        "The request's details are erased. Make the call again",
      );
    }
    if (tally.isOwnCall(approver.id)) {
      return new VoteRefusedError(
        "own-call",
        "Nobody may vote on their own call. Ask another approver",
      );
    }
    if (tally.hasVoted(approver.id)) {
      return new VoteRefusedError("voted", "This approver has voted already, and has one vote");
    }
    if (this.termsMet(request, approver, now).length > 0) return undefined;
    const needs = termsOf(request).map(
      ({ roles, when }) =>
        [roles && `the role ${roles.join(" or ")}`, when].filter(Boolean).join(" and ") ||
        "its tenant",
    );
    return new VoteRefusedError(
      "not-eligible",
      `An approver of this request needs: ${needs.join("; or ")}`,
    );
  }
}

export function isOfTenant({ tally }: Request, person: Principal): boolean {
  return tally.request.tenant === undefined || tally.request.tenant === person.tenant;
}
