// Where a person stands with one request, by the rules that will judge their vote.
import { Eligibility } from "../gate/approvals/eligibility.ts";
import { loadRequests } from "../gate/approvals/request.ts";
import { type Approval, viewOf } from "../gate/approvals/view.ts";
import { HeadKeeper } from "../gate/head.ts";
import { DEFAULT_TIMEOUT_MS } from "../gate/options.ts";
import { Writer } from "../gate/writer.ts";
import { approverMeets } from "../policy/approver.ts";
import type { Person } from "./context.ts";
import type { ConsoleOptions } from "./options.ts";

export interface Standing {
  approval: Approval;
  hasVoted: boolean;
  mayApprove: boolean;
  mayReject: boolean;
}

/** Finds only what the person could decide, or has voted on. */
export type FindStanding = (id: string, person: Person) => Promise<Standing | undefined>;

export function standings({ store, signer, trustedKeys = [] }: ConsoleOptions): FindStanding {
  const reader = new Writer(store, new HeadKeeper(signer, trustedKeys), DEFAULT_TIMEOUT_MS);
  const rules = new Eligibility(approverMeets);
  return (id, person) =>
    reader.rehearse(async (commit) => {
      const { now } = commit;
      const [request] = await loadRequests(commit, [id]);
      if (!request || !rules.maySee(request, person)) return undefined;
      const hasVoted = request.tally.hasVoted(person.id);
      if (!hasVoted && rules.termsMet(request, person, now).length === 0) return undefined;
      return {
        approval: viewOf(request, now),
        hasVoted,
        mayApprove: !rules.refusal(request, person, "approve", now),
        mayReject: !rules.refusal(request, person, "reject", now),
      };
    });
}
