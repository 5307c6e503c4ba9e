// Runs in Temporal's workflow sandbox: nothing below may import Node, or the gate.
export { findGateFailure, type GateFailure, WAKE_SIGNAL } from "../wire.ts";
export { type WaitOptions, withApproval } from "./approval.ts";
export { rethrowGateFailure } from "./failure.ts";
export { guardHandoff } from "./handoff.ts";
