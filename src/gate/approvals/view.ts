import {
  type DecisionReceipt,
  type Details,
  isoTime,
  type VoteReceipt,
} from "../../log/receipt.ts";
import { type ApprovalStatus, Tally } from "../../log/tally.ts";
import type { Principal } from "../call.ts";
import type { Request } from "./request.ts";
import type { AskedTerms } from "./terms.ts";

/** Enough to find a request again. It holds nothing of the call. */
export interface ApprovalRef {
  id: string;
  status: ApprovalStatus;
  /** ISO 8601, by the store's clock. */
  expiresAt: string;
}

export interface CastVote extends Pick<VoteReceipt, "approver" | "vote" | "time" | "via"> {
  comment?: string;
}

/** A request as the signed log has it. Plain JSON, with secrets masked. */
export interface Approval extends ApprovalRef {
  createdAt: string;
  /** The id of the receipt that opened it. */
  receipt: string;
  tool: string;
  args?: unknown;
  facts?: unknown;
  principal: Principal;
  tenant?: string;
  agent?: string;
  session?: string;
  provider?: string;
  capability?: string;
  /** By JSON Pointer, such as "/args/due", the values that are shown as text or null and are not. */
  types?: Details["types"];
  /** What the principal asked for, in their own words. */
  request?: string;
  reason?: string;
  /** Each must be met. `votes` counts the approvals that it has so far. */
  terms: (AskedTerms & { votes: number })[];
  votes: CastVote[];
  /** The comment with which it was withdrawn. */
  withdrawal?: string;
  /** Its details are erased, so nobody can vote on it. */
  erased?: true;
}

export function refOf({ id, tally }: Request, now: number): ApprovalRef {
  return { id, status: tally.status(now), expiresAt: isoTime(tally.expires) };
}

export function termsOf({ details }: Request): AskedTerms[] {
  return (details?.terms ?? []) as AskedTerms[];
}

export function votesOf({ history, tally }: Request): CastVote[] {
  return tally.votes.map((cast) => {
    const { approver, vote, time, via } = cast;
    const comment = history.find(({ receipt }) => receipt === cast)?.details?.comment;
    return { approver, vote, time, via, comment };
  });
}

export function viewOf(request: Request, now: number): Approval {
  const { tally, details } = request;
  const {
    id,
    time,
    tool,
    principal = "",
    tenant,
    agent,
    session,
    provider,
    capability,
  } = tally.request;
  return {
    ...refOf(request, now),
    createdAt: time,
    receipt: id,
    tool,
    args: details?.args,
    facts: details?.facts,
    principal: (details?.principal as Principal | undefined) ?? { id: principal },
    tenant,
    agent,
    session,
    provider,
    capability,
    types: details?.types,
    request: details?.request,
    reason: details?.reason,
    terms: termsOf(request).map((terms, i) => ({ ...terms, votes: tally.count(i) })),
    votes: votesOf(request),
    withdrawal: request.history.find(({ receipt }) => receipt.kind === "withdrawal")?.details
      ?.comment,
    erased: details ? undefined : true,
  };
}

/** A request as the receipt that opens it leaves it. */
export function viewOfNew(opening: DecisionReceipt, details: Details): Approval {
  const request = {
    id: opening.approval ?? "",
    filed: { receipts: [] },
    tally: new Tally(opening),
    details,
    history: [],
  };
  return viewOf(request, Date.parse(opening.time));
}
