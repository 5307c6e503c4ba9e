import { ApplicationFailure } from "@temporalio/workflow";
import { failureOptions, findGateFailure, type GateFailure } from "../wire.ts";

export function failWith(details: GateFailure): never {
  throw ApplicationFailure.create(failureOptions(details));
}

/** For `runner.run(...).catch()`. Temporal drops what the Agents SDK wraps, so this unwraps it. */
export function rethrowGateFailure(error: unknown): never {
  const found = findGateFailure(error);
  if (found) failWith(found);
  throw error;
}
