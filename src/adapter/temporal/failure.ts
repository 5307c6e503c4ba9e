// The gate's errors as Temporal failures, and which of them are worth another attempt.
import { ApplicationFailure } from "@temporalio/activity";
import type { Decision } from "../../gate/decision.ts";
import { isGateError } from "../../gate/errors.ts";
import type { Failure } from "../../log/receipt.ts";
import { failureOptions, type GateFailure } from "./wire.ts";

/** The host's callbacks fail in an outage, but also, every time, on arguments that they cannot use. */
const RETRIES: Record<Failure, "never" | "some" | "always"> = {
  arguments: "never",
  changed: "never",
  identify: "some",
  facts: "some",
  guard: "some",
  store: "always",
  signer: "always",
  report: "always",
  timeout: "always",
  aborted: "always",
};

/** `error` is what `admit` threw: one of the gate's, or the error that a guard denied with. */
export function toFailure(tool: string, error: unknown, hasAttemptsLeft: boolean): Error {
  const known = isGateError(error) ? error : undefined;
  const { decision } = (known ?? {}) as { decision?: Decision };
  const failure = known?.code === "GUARD_FAILED" ? known.failure : undefined;
  const details: GateFailure = {
    code: known?.code ?? "TOOL_DENIED",
    tool,
    reason: decision?.reason ?? known?.message ?? "A guard denied it",
    receipt: decision?.receipt.id,
    approval: known?.code === "APPROVAL_REQUIRED" ? known.approval : decision?.approval,
    retryAt: decision?.retryAt,
    failure,
  };
  const retries = failure ? RETRIES[failure] : "never";
  const mayRetry = retries === "always" || (retries === "some" && hasAttemptsLeft);
  const thrown = ApplicationFailure.create(failureOptions(details, !mayRetry));
  // A `cause` would go into the history, and may quote an argument. This stays in the worker.
  return Object.defineProperty(thrown, "error", { value: error });
}
