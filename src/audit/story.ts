// One call from its request, through the votes, to its outcome.
import { provenFrom } from "../gate/proven.ts";
import type { StoredEntry } from "../gate/store.ts";
import type {
  DecisionReceipt,
  Details,
  OutcomeReceipt,
  Receipt,
  VoteReceipt,
  WithdrawalReceipt,
} from "../log/receipt.ts";

export type Entry = Omit<StoredEntry, "nodes">;

/** A receipt with what is left of its details. */
export interface Step<R extends Receipt = Receipt> {
  index: number;
  receipt: R;
  /** There only when they are "kept". */
  details?: Details;
  /** "altered" ones miss their digest. Only verifying the log shows that "erased" ones have a receipt for it. */
  state: "kept" | "none" | "erased" | "altered";
}

export interface Story {
  /** The receipt that was asked for. */
  subject: Step;
  /** All that belongs to the call, in the order of the log. A halt or an erasure stands alone. */
  steps: Step[];
  /** The decision that opened the approval or, if there is none, the call's only decision. */
  request?: Step<DecisionReceipt>;
  votes: Step<VoteReceipt>[];
  withdrawal?: Step<WithdrawalReceipt>;
  /** The decision that allowed the call. Without an approval, it is `request` itself. */
  use?: Step<DecisionReceipt>;
  /** Of `use`. */
  outcome?: Step<OutcomeReceipt>;
}

export function stepOf(entry: Entry): Step {
  const { index, receipt, details } = provenFrom(entry);
  if (details) return { index, receipt, details, state: "kept" };
  if (entry.details !== null) return { index, receipt, state: "altered" };
  return { index, receipt, state: receipt.details === undefined ? "none" : "erased" };
}

/** The id of the approval that a receipt opened, waited for, voted on or used. */
export function approvalOf(receipt: Receipt): string | undefined {
  return "approval" in receipt ? receipt.approval : undefined;
}

/**
 * The story of the receipt at `index`, or nothing if it is not among the entries. They may come in
 * any order, and those of other calls are left out.
 */
export function storyOf(index: number, entries: readonly Entry[]): Story | undefined {
  const all = [...new Map(entries.map((entry) => [entry.index, entry])).values()]
    .sort((one, other) => one.index - other.index)
    .map(stepOf);
  const subject = all.find((step) => step.index === index);
  if (!subject) return undefined;

  const own = subject.receipt.kind === "outcome" ? subject.receipt.decision : subject.receipt.id;
  const anchor = all.find(({ receipt }) => receipt.id === own) ?? subject;
  const approval = approvalOf(anchor.receipt);
  const ids = new Set([own]);
  for (const { receipt } of all)
    if (approval && approvalOf(receipt) === approval) ids.add(receipt.id);
  const steps = all.filter(({ receipt }) =>
    ids.has(receipt.kind === "outcome" ? receipt.decision : receipt.id),
  );

  const decisions = ofKind<DecisionReceipt>(steps, "decision");
  // An approval has several uses when one never started, or an idempotent tool was retried.
  const uses = decisions.filter(({ receipt }) => receipt.effect === "allow");
  const use = uses.find((step) => step === anchor) ?? uses.at(-1);
  return {
    subject,
    steps,
    request: decisions.find(({ receipt }) => receipt.request) ?? decisions[0],
    votes: ofKind<VoteReceipt>(steps, "vote"),
    withdrawal: ofKind<WithdrawalReceipt>(steps, "withdrawal")[0],
    use,
    outcome: ofKind<OutcomeReceipt>(steps, "outcome").find(
      ({ receipt }) => receipt.decision === use?.receipt.id,
    ),
  };
}

function ofKind<R extends Receipt>(steps: Step[], kind: R["kind"]): Step<R>[] {
  return steps.filter((step): step is Step<R> => step.receipt.kind === kind);
}
