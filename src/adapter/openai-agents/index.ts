export {
  type AgentJwt,
  type ApprovalRequiredDetail,
  ApprovalRequiredError,
  type AsapExecuteClient,
  CapabilityNotGrantedError,
  type ConstraintViolation,
  FatalError,
  RecoverableError,
  RemoteFatalRPCError,
  RemoteRecoverableRPCError,
} from "../../asap.ts";
export { findToolwardenError, GuardError, ToolDeniedError } from "../../gate/errors.ts";
export { toolErrorFunction } from "./error-function.ts";
export * from "./exports-agent.ts";
export * from "./exports-handoff.ts";
export * from "./exports-identity.ts";
export * from "./exports-wire.ts";
export type { AsapToolsForOpenAIAgentsOptions } from "./options.ts";
export { asapToolsForOpenAIAgents, asapToolsForOpenAIAgentsSync } from "./tools.ts";
export { zodFromJsonSchema } from "./zod-from-json-schema.ts";
