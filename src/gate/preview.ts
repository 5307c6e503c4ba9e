// What the gate would decide. Nothing is recorded, reported or spent.
import type { Effect } from "../log/receipt.ts";
import type { ApprovalRef } from "./approvals/view.ts";
import { Draft } from "./decision.ts";
import type { Attempt } from "./describe.ts";
import { deadlineFor, judge, type Setup } from "./judge.ts";
import type { Tool } from "./tool.ts";

export interface PreviewAttempt extends Attempt {
  /** The name of a guard to leave out, to learn what the others would say. */
  without?: string;
}

export interface Preview {
  effect: Effect;
  reason?: string;
  /** The request that the call has, if it has one. */
  approval?: ApprovalRef;
  retryAt?: string;
}

export async function preview(
  tool: Tool,
  input: unknown,
  attempt: PreviewAttempt,
  setup: Setup,
): Promise<Preview> {
  const draft = await rehearse(tool, input, attempt, setup);
  // The rehearsal's request was never filed.
  if (draft.clearance?.opened) draft.clearance = undefined;
  return previewOf(draft);
}

export async function rehearse(
  tool: Tool,
  input: unknown,
  attempt: PreviewAttempt,
  setup: Setup,
): Promise<Draft> {
  const draft = new Draft(tool);
  const guards = setup.guards.filter(({ name }) => name !== attempt.without);
  const deadline = deadlineFor(draft, attempt, setup);
  if (!draft.error)
    await judge(draft, input, attempt, deadline, { ...setup, guards, preview: true });
  deadline.release();
  return draft;
}

export function previewOf({ effect, maskedReason, clearance }: Draft): Preview {
  const preview: Preview = { effect };
  if (effect !== "allow") preview.reason = maskedReason;
  if (effect !== "error" && clearance?.approval) preview.approval = clearance.approval;
  if (clearance?.refusal?.retryAt) preview.retryAt = clearance.refusal.retryAt;
  return preview;
}
