// What the verdicts on a call need from the store. It is worked out before the lock is taken.
import { canonicalJson, digest } from "../log/json.ts";
import type { AskedTerms } from "./approvals/terms.ts";
import type { Call } from "./call.ts";
import type { Draft } from "./decision.ts";
import { detailsOf } from "./details.ts";
import { GuardError } from "./errors.ts";
import { billFor, type Item } from "./limits/bill.ts";
import type { Charge } from "./limits/charge.ts";
import type { Mention } from "./sessions/history.ts";
import { nameFor } from "./sessions/sessions.ts";

export interface Claim {
  bill: Item[];
  /** The sessions that will remember the call. */
  mentions: Mention[];
  /** The terms of every ask, and a digest of them with the exact call. */
  asked?: { terms: AskedTerms[]; digest: string };
  /** A digest of the host's key with the call, so that another call gains nothing from the key. */
  retry?: string;
}

/** Nothing, for most calls. */
export function claimOf({ answers, call, key }: Draft): Claim | undefined {
  const charges: Charge[] = [];
  const terms: AskedTerms[] = [];
  let mentions: Mention[] = [];
  for (const { guard, verdict } of answers) {
    if (verdict.effect === "deny") return undefined;
    if (verdict.charges) charges.push(...verdict.charges);
    if (verdict.remember && call.session !== undefined) {
      mentions = withMention(mentions, {
        name: nameFor(guard, call),
        tool: call.tool,
        labels: verdict.remember.labels ?? [],
        isEnforced: guard.enforces !== false,
      });
    }
    if (verdict.effect !== "ask") continue;
    for (const each of verdict.terms) {
      terms.push({
        ...each,
        guard: guard.name,
        quorum: each.quorum ?? 1,
        reason: each.reason ?? verdict.reason,
      });
    }
  }
  if (charges.length + terms.length + mentions.length === 0) return undefined;

  const claim: Claim = { bill: billFor(charges, call.tenant), mentions };
  if (key !== undefined) claim.retry = digestOf({ ...call, facts: undefined }, { key });
  if (terms.length > 0) {
    // Neither the order of rules nor the wording of a reason makes it another call.
    const gist = ({ reason: _, ...rest }: AskedTerms): string => canonicalJson(rest);
    terms.sort((one, other) => (gist(one) < gist(other) ? -1 : 1));
    claim.asked = { terms, digest: digestOf(call, { terms: terms.map(gist) }) };
  }
  return claim;
}

/** Throws unless a gate with, or without, a store could settle the claim. */
export function assertSettleable(claim: Claim, call: Call, hasStore: boolean): void {
  if (!hasStore) {
    const what = claim.asked ? "An approval" : claim.bill.length > 0 ? "A limit" : "A session rule";
    throw new GuardError("guard", `${what} needs a store. Pass store and signer to guard()`);
  }
  if (claim.asked && !call.principal) {
    throw new GuardError(
      "identify",
      "An approval needs a principal, so that nobody approves their own call. Give one in identify",
    );
  }
}

/** Guards of one name share a session, which counts the call once. */
function withMention(mentions: Mention[], added: Mention): Mention[] {
  const labels = [
    ...(mentions.find(({ name }) => name === added.name)?.labels ?? []),
    ...added.labels,
  ];
  return [...mentions.filter(({ name }) => name !== added.name), { ...added, labels }];
}

/** Secrets are not masked here: a call that differs in one is another call. */
function digestOf(call: Call, more: object): string {
  const { tool, args, facts, principal, tenant, session, provider, capability } = call;
  const ids = { tool, principal: principal?.id, tenant, session, provider, capability };
  return digest(canonicalJson({ ...ids, ...more, data: detailsOf({ args, facts }) }));
}
