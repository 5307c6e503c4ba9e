import { RecoverableError } from "../../asap/errors.ts";
import { findToolwardenError, isGateError } from "../../gate/errors.ts";

/** Which refusals go to the model as text, so that the run carries on. None, by default. */
export interface TellModel {
  /** The model reads the denial's reason, which may name a rule. */
  readonly denials?: boolean;
  /** The model reads the provider's violations, which name the grant's bounds. */
  readonly constraintViolations?: boolean;
}

const NOT_RUN = "The tool did not run.";
const MEND_ARGUMENTS = "Correct the arguments and call it again.";
const BAD_INPUT = `${NOT_RUN} The arguments are not JSON that fits its parameters. ${MEND_ARGUMENTS}`;

/**
 * An `errorFunction` for `tool({...})`. The SDK's own turns a denial into text that invites a
 * retry; this one lets our errors end the run. Any other error becomes text for the model, without
 * its message, which may hold anything.
 */
export function toolErrorFunction(_context: unknown, error: unknown): string {
  if (findToolwardenError(error)) throw error;
  return isBadInput(error) ? BAD_INPUT : "An error occurred while running the tool.";
}

/** For ASAP tools: the model hears of its own mistakes and of what the host chose. No more. */
export function asapErrorFunction(tell: TellModel = {}): typeof toolErrorFunction {
  return (_context, error) => {
    if (isBadInput(error)) return BAD_INPUT;
    if (isGateError(error)) {
      if (error.code === "GUARD_FAILED" && error.failure === "arguments") {
        return `${NOT_RUN} ${error.message}. ${MEND_ARGUMENTS}`;
      }
      if (error.code === "TOOL_DENIED" && tell.denials) {
        return `${NOT_RUN} ${error.message}. Do not retry it or work around it; tell the user.`;
      }
    }
    if (error instanceof RecoverableError && error.violations && tell.constraintViolations) {
      const broken = error.violations.map((violation) => violation.message).join("; ");
      return `${NOT_RUN} The arguments are outside what the provider granted: ${broken}`;
    }
    throw error;
  };
}

// The SDK does not export this class.
function isBadInput(error: unknown): boolean {
  return error instanceof Error && error.name === "InvalidToolInputError";
}
