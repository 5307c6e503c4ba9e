// Settles a claim inside the commit, in this order: limits, then the approval, then what is spent.
import { type DecisionReceipt, isoTime } from "../log/receipt.ts";
import {
  fileNext,
  fileRequest,
  loadRequests,
  type Request,
  requestsFor,
} from "./approvals/request.ts";
import { type AskedTerms, lifetimeOf } from "./approvals/terms.ts";
import { type ApprovalRef, refOf, votesOf } from "./approvals/view.ts";
import type { Claim } from "./claim.ts";
import type { Commit } from "./commit.ts";
import type { Refusal } from "./decision.ts";
import { overdraft, pay, standing, unpaid } from "./limits/bill.ts";
import { type Charged, refund } from "./limits/counter.ts";
import { noteCall, overflow } from "./sessions/history.ts";
import type { Needs } from "./state.ts";

/** What the store made of a call. */
export interface Clearance {
  refusal?: Refusal;
  /** As it stood when the call arrived. */
  approval?: ApprovalRef;
  /** There when this call opens the request. */
  opened?: { request: DecisionReceipt["request"]; terms: AskedTerms[] };
  /** The decision whose approval this retry uses again. */
  repeats?: string;
  /** There when the call may run. */
  spent?: Spent;
}

export interface Spent {
  charged: Charged[];
  approval?: string;
  /** Where the attempts under one key keep what they share. */
  retryKey?: string;
}

interface Shared extends Omit<Spent, "retryKey"> {
  /** How many attempts may have started. */
  attempts: number;
  /** The index of the latest attempt's receipt, so that erasing its details can find the row. */
  index: number;
}

export const RETRIES = "retry/";
/** A denial's reason starts so, and goes on with the approver's comment if there is one. */
export const REJECTED = "An approver rejected it";

export interface Leave {
  /** False for a call that may open a request, but must not use one. */
  maySpend: boolean;
  isIdempotent: boolean;
}

export function needsOf(commit: Commit, { bill, retry }: Claim): Needs[] {
  const needs = bill.map(({ counter }) => counter.needs(commit.now));
  return retry ? [...needs, { keys: [retryKeyOf(commit, retry)] }] : needs;
}

export async function clear(commit: Commit, claim: Claim, leave: Leave): Promise<Clearance> {
  const retryKey = claim.retry && retryKeyOf(commit, claim.retry);
  const shared = retryKey ? await commit.state.json<Shared>(retryKey) : undefined;
  const paid = standing(claim.bill, shared?.charged ?? [], commit.now);
  const bill = unpaid(claim.bill, paid);
  const refusal = (await overdraft(commit, bill)) ?? (await overflow(commit, claim.mentions));
  if (refusal) return { refusal };

  const clearance: Clearance = {};
  if (claim.asked) {
    const binding = commit.keyedHash(claim.asked.digest);
    const requests = await requestsFor(commit, binding);
    const request = choose(requests, commit.now, leave.isIdempotent ? shared?.approval : undefined);
    if (!request) return open(commit, binding, claim.asked.terms, requests);

    const approval = refOf(request, commit.now);
    if (approval.status === "rejected") return { approval, refusal: rejection(request) };
    if (approval.status === "pending" || !leave.maySpend) return { approval };
    fileNext(commit, request, false);
    clearance.approval = approval;
    [clearance.repeats] = request.tally.uses;
  }

  for (const mention of claim.mentions) await noteCall(commit, mention);
  const spent = {
    charged: [...paid, ...(await pay(commit, bill))],
    approval: clearance.approval?.id,
  };
  if (retryKey) {
    commit.state.setJson(retryKey, {
      ...spent,
      attempts: (shared?.attempts ?? 0) + 1,
      index: commit.nextIndex,
    } satisfies Shared);
  }
  return { ...clearance, spent: { ...spent, retryKey } };
}

/** For a call that never started. The commit's next receipt must be its outcome. */
export async function giveBack(commit: Commit, spent: Spent): Promise<void> {
  const [request] = await loadRequests(commit, spent.approval ? [spent.approval] : []);
  if (request) fileNext(commit, request, true);

  let { charged } = spent;
  if (spent.retryKey) {
    const shared = await commit.state.json<Shared>(spent.retryKey);
    // Another attempt under the same key may have run on these charges.
    if (shared && shared.attempts > 1) {
      // An approval that is free again may go to another key, and is no longer this one's.
      const approval = request?.tally.uses.size === 1 ? undefined : shared.approval;
      const attempts = shared.attempts - 1;
      return commit.state.setJson(spent.retryKey, { ...shared, approval, attempts });
    }
    charged = shared?.charged ?? [];
    commit.state.set(spent.retryKey, undefined);
  }
  for (const each of charged) await refund(commit, each);
}

/** One call can have several requests: one is opened while another is in use, and that is given back. */
function choose(requests: Request[], now: number, reusable?: string): Request | undefined {
  const withStatus = (status: string): Request[] =>
    requests.filter(({ tally }) => tally.status(now) === status);
  return [
    ...withStatus("rejected"),
    ...withStatus("used").filter(({ id }) => id === reusable),
    ...withStatus("approved"),
    ...withStatus("pending"),
  ][0];
}

function open(commit: Commit, binding: string, terms: AskedTerms[], earlier: Request[]): Clearance {
  const expires = commit.now + lifetimeOf(terms);
  const expiresAt = isoTime(expires);
  const kept = earlier.filter(({ tally }) => tally.status(commit.now) !== "withdrawn");
  return {
    approval: { id: fileRequest(commit, binding, expires, kept), status: "pending", expiresAt },
    opened: { terms, request: { expires: expiresAt, quorums: terms.map(({ quorum }) => quorum) } },
  };
}

function rejection(request: Request): Refusal {
  const comment = votesOf(request).find(({ vote }) => vote === "reject")?.comment;
  return {
    guard: "approvals",
    reason: `${REJECTED}${comment ? `: ${comment}` : ""}`,
    retryAt: isoTime(request.tally.expires),
  };
}

function retryKeyOf(commit: Commit, digest: string): string {
  return RETRIES + commit.keyedHash(digest);
}
