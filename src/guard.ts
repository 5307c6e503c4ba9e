import { type Gate, openGate } from "./gate/gate.ts";
import type { Guard } from "./gate/guard.ts";
import type { GateOptions } from "./gate/options.ts";
import { approverMeets } from "./policy/approver.ts";

/** Builds a gate: a chain of guards, with the store that keeps its receipts. */
export function guard<Context = unknown>(
  guards: readonly Guard[],
  options: GateOptions<Context> = {},
): Gate<Context> {
  return openGate(guards, options, approverMeets);
}
