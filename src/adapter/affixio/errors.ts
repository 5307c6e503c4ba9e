import { GuardError, ToolwardenError } from "../../gate/errors.ts";
import type { AffixioDecision } from "../../guards/affixio/shapes.ts";

/** AffixIO denied the call. */
export class AffixioToolDeniedError extends ToolwardenError {
  override readonly name = "AffixioToolDeniedError";
  readonly code = "AFFIXIO_DENIED";

  constructor(readonly decision: AffixioDecision) {
    super(`AffixIO denied the call: ${decision.reason}`);
  }
}

/** The check failed, its result was malformed, or `onDecision` threw. The tool did not run. */
export class AffixioGuardError extends GuardError {
  override readonly name = "AffixioGuardError";
}
