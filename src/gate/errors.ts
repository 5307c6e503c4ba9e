import type { Failure } from "../log/receipt.ts";
import type { ApprovalRef } from "./approvals/view.ts";
import type { Decision } from "./decision.ts";

// A registered symbol is shared by the ESM build, the CommonJS build and every other copy.
const BRAND = Symbol.for("toolwarden.error");

/** Base of every error that should reach the host instead of the model. */
export abstract class ToolwardenError extends Error {
  abstract readonly code: string;
}
Object.defineProperty(ToolwardenError.prototype, BRAND, { value: true });

/** A guard denied the call. */
export class ToolDeniedError extends ToolwardenError {
  override readonly name: string = "ToolDeniedError";
  readonly code = "TOOL_DENIED";

  constructor(readonly decision: Decision) {
    super(`The call to "${decision.tool}" was denied: ${decision.reason}`);
  }
}

export interface ApprovalRequiredDetail {
  readonly reason?: string;
  readonly approval_url?: string;
}

/** The call needs a person's approval: one of ours, or with `detail`, a provider's. */
export class ApprovalRequiredError extends ToolwardenError {
  override readonly name = "ApprovalRequiredError";
  readonly code = "APPROVAL_REQUIRED";
  readonly detail?: ApprovalRequiredDetail;
  readonly approval?: ApprovalRef;
  readonly decision?: Decision;

  constructor(message = "The call needs an approval", detail?: unknown) {
    super(message);
    if (typeof detail === "object" && detail !== null) this.detail = detail;
  }

  static of(decision: Decision, approval: ApprovalRef): ApprovalRequiredError {
    const { id, status } = approval;
    const message = `The call to "${decision.tool}" needs an approval: ${decision.reason}. Request ${id} is ${status}`;
    return Object.assign(new ApprovalRequiredError(message), { approval, decision });
  }
}

/** A vote or a withdrawal was refused, and changed nothing. */
export class VoteRefusedError extends ToolwardenError {
  override readonly name = "VoteRefusedError";
  readonly code = "VOTE_REFUSED";

  constructor(
    readonly refusal: "unknown" | "closed" | "own-call" | "voted" | "not-eligible",
    message: string,
  ) {
    super(message);
  }
}

/** The agent holds no active grant for a capability. */
export class CapabilityNotGrantedError extends ToolwardenError {
  override readonly name = "CapabilityNotGrantedError";
  readonly code = "CAPABILITY_NOT_GRANTED";
  readonly #request?: (requiredCapability: string) => void | Promise<void>;

  constructor(
    readonly requiredCapability: string,
    requestCapability?: (requiredCapability: string) => void | Promise<void>,
    message = `The capability "${requiredCapability}" is not granted`,
  ) {
    super(message);
    this.#request = requestCapability;
  }

  /** Runs the host's `requestCapability` hook, if it gave one. */
  async requestCapability(): Promise<void> {
    await this.#request?.(this.requiredCapability);
  }
}

/** The gate could not decide, so the tool did not run. `failure` says which part failed. */
export class GuardError extends ToolwardenError {
  override readonly name: string = "GuardError";
  readonly code = "GUARD_FAILED";

  constructor(
    readonly failure: Failure,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** The errors of the gate itself. A `switch` on `code` narrows them. */
export type GateError =
  ToolDeniedError | ApprovalRequiredError | CapabilityNotGrantedError | GuardError;

const GATE_CODES = new Set<string>([
  "TOOL_DENIED",
  "APPROVAL_REQUIRED",
  "CAPABILITY_NOT_GRANTED",
  "GUARD_FAILED",
] satisfies GateError["code"][]);

/** True for any error of ours, a provider's included, whichever copy of the library made it. */
export function isToolwardenError(error: unknown): error is ToolwardenError {
  return typeof error === "object" && error !== null && BRAND in error;
}

export function isGateError(error: unknown): error is GateError {
  return isToolwardenError(error) && GATE_CODES.has(error.code);
}

/** Digs our error out of a framework's wrappers, such as the Agents SDK's `ToolCallError`. */
export function findToolwardenError(error: unknown): ToolwardenError | undefined {
  const found = new Set<unknown>([error]);
  for (const current of found) {
    if (isToolwardenError(current)) return current;
    const wrapper = Object(current) as { error?: unknown; cause?: unknown };
    found.add(wrapper.error ?? wrapper.cause);
    // LangGraph joins the errors of parallel calls.
    if (current instanceof AggregateError) for (const each of current.errors) found.add(each);
  }
  return undefined;
}
