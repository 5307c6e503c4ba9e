export { activityKey } from "./attempt.ts";
export type { ActivityCallContext, GuardWorkerOptions } from "./interceptor.ts";
export { type GuardPlugin, guardWorker } from "./plugin.ts";
export { findGateFailure, type GateFailure, WAKE_SIGNAL } from "./wire.ts";
