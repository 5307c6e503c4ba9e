export type { Refusal, RefusalOptions } from "./refusal.ts";
export { type GuardServerOptions, guardServer } from "./server.ts";
