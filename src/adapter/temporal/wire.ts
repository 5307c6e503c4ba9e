// What worker, workflow and client tell each other. Workflows load it: import nothing of Node.
import type { ApprovalRef } from "../../gate/approvals/view.ts";
import type { GateError } from "../../gate/errors.ts";
import type { Failure } from "../../log/receipt.ts";

// These names stand in recorded histories, and can never change.
export const WAIT_ACTIVITY = "toolwarden-wait";
export const HANDOFF_ACTIVITY = "toolwarden-handoff";
/** Makes a waiting workflow look at the store now. It carries nothing, and decides nothing. */
export const WAKE_SIGNAL = "toolwarden-wake";

export interface HandoffInput {
  from: string;
  to: string;
  /** The model's arguments, as JSON text. */
  input: string;
}

/** How a wait ended. Nothing, if the store has no such request or its details are erased. */
export type WaitResult = ApprovalRef | null;

/** Why a tool did not run: the first of the `details` of an `ApplicationFailure` of type `code`. */
export interface GateFailure {
  code: GateError["code"];
  tool: string;
  reason: string;
  /** The id of the decision's receipt. */
  receipt?: string;
  approval?: ApprovalRef;
  retryAt?: string;
  /** For `GUARD_FAILED`, the part that failed. */
  failure?: Failure;
}

const SAYINGS: Record<GateFailure["code"], string> = {
  TOOL_DENIED: "was denied",
  APPROVAL_REQUIRED: "needs an approval",
  CAPABILITY_NOT_GRANTED: "needs a capability that is not granted",
  GUARD_FAILED: "could not be decided",
};

/** A payload codec encrypts details and not messages, so a guard's own words go in the details. */
export function failureOptions(
  details: GateFailure,
  nonRetryable = true,
): { message: string; type: string; nonRetryable: boolean; details: [GateFailure] } {
  const { code, tool, failure, approval } = details;
  const about = failure ?? (approval && `request ${approval.id} is ${approval.status}`);
  const message = `The call to "${tool}" ${SAYINGS[code]}${about ? ` (${about})` : ""}. The failure's details say why`;
  return { message, type: code, nonRetryable, details: [details] };
}

/** The details of this very error, if it is a failure of ours. */
export function gateFailureOf(error: unknown): GateFailure | undefined {
  const { type, details } = (error ?? {}) as { type?: string; details?: (GateFailure | null)[] };
  const first = details?.[0];
  return type && Object.hasOwn(SAYINGS, type) && first?.code === type ? first : undefined;
}

/** Looks inside Temporal's and the Agents SDK's wrappers, in a workflow or in a client. */
export function findGateFailure(error: unknown): GateFailure | undefined {
  const wrappers = new Set([error]);
  for (const each of wrappers) {
    const found = gateFailureOf(each);
    if (found) return found;
    const { error: inner, cause } = (each ?? {}) as { error?: unknown; cause?: unknown };
    wrappers.add(inner ?? cause);
  }
  return undefined;
}
