export { guardAgent } from "./agent/guard-agent.ts";
export type { GuardAgentOptions } from "./agent/ward.ts";
