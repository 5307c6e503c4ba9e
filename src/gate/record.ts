// Steps 3 and 6 of the path: what a call leaves in the store.
import { formatProof } from "../log/proof.ts";
import { type Clearance, clear, giveBack, needsOf } from "./clear.ts";
import type { Commit, Leaf } from "./commit.ts";
import type { Decision, Draft } from "./decision.ts";
import { findToolwardenError } from "./errors.ts";
import type { Outcome } from "./guard.ts";
import { haltOn } from "./halts.ts";
import { isId } from "./ids.ts";
import type { Tool } from "./tool.ts";
import type { Writer } from "./writer.ts";

/** Settles what the verdicts need and appends the receipt, both or neither. */
export async function record(writer: Writer, draft: Draft, needsProof: boolean): Promise<Decision> {
  const { claim } = draft;
  const append = (commit: Commit, clearance?: Clearance): { decision: Decision; index: number } => {
    draft.clearance = clearance;
    const { decision, details } = draft.conclude(commit.now);
    return { decision, index: commit.append(decision.receipt, details).index };
  };
  const { value, head } = await writer.commit(
    (commit) => {
      const undo = claim && commit.savepoint();
      const clearing = clearanceOf(commit, draft, draft.maySpend);
      if (!(clearing instanceof Promise)) return append(commit, clearing);
      return clearing.then((clearance) => {
        // The caller may have given up meanwhile.
        if (draft.error) undo?.();
        return append(commit, draft.error ? undefined : clearance);
      });
    },
    claim && ((commit) => needsOf(commit, claim)),
  );
  const { decision, index } = value;
  if (head && (needsProof || decision.effect !== "allow")) {
    decision.proof = formatProof(head.tree, index, head.note);
  }
  return decision;
}

/** What `record` would settle now. */
export function foresee(writer: Writer, draft: Draft): Promise<Clearance | undefined> {
  return writer.rehearse((commit) => clearanceOf(commit, draft, true));
}

/** It never holds up the result, and never changes it. */
export function recordOutcome(
  writer: Writer,
  draft: Draft,
  { status, result, error }: Outcome,
): void {
  const reference = status === "ran" ? referenceOf(draft.tool, result) : undefined;
  const code = findToolwardenError(error)?.code;
  const fields = { decision: draft.id, status, reference, code: isId(code) ? code : undefined };
  const append = (commit: Commit): Leaf =>
    commit.append({ ...commit.stamp(), kind: "outcome", ...fields });
  const spent = status === "not-started" && draft.clearance?.spent;
  writer.later(spent ? (commit) => giveBack(commit, spent).then(() => append(commit)) : append);
}

function clearanceOf(
  commit: Commit,
  { error, denial, call, claim, tool }: Draft,
  maySpend: boolean,
): Clearance | Promise<Clearance> | undefined {
  if (error || denial) return undefined;
  const refusal = haltOn(commit, call);
  if (refusal) return { refusal };
  return claim && clear(commit, claim, { maySpend, isIdempotent: tool.idempotent === true });
}

/** The tool has run, so a `reference` that fails must not turn its result into an error. */
function referenceOf(tool: Tool, result: unknown): string | undefined {
  try {
    const reference: unknown = tool.reference?.(result);
    const id = typeof reference === "number" ? String(reference) : reference;
    return isId(id) ? id : undefined;
  } catch {
    return undefined;
  }
}
