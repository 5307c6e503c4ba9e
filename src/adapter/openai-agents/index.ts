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
  type SendAsapEnvelopeOptions,
  type SendAsapFetch,
  sameProviderOrigin,
  sendAsapEnvelope,
} from "../../asap.ts";
export { findToolwardenError, GuardError, ToolDeniedError } from "../../gate/errors.ts";
export { guardAgent } from "./agent/guard-agent.ts";
export type { GuardAgentOptions } from "./agent/ward.ts";
export { toolErrorFunction } from "./error-function.ts";
export type { AsapToolsForOpenAIAgentsOptions } from "./options.ts";
export {
  type AsapAsRemoteAgentOptions,
  type AsapRemoteRunContext,
  asapAsRemoteAgent,
} from "./remote-agent.ts";
export {
  type AsapRemoteAgentMode,
  draftTaskRequestEnvelopeForRemoteAgent,
} from "./remote-envelope.ts";
export { type ResumeOptions, resumeRun } from "./resume.ts";
export { approvalsOf } from "./saved.ts";
export {
  asapStreamToOpenAIAgentsRunStreamChunks,
  asapStreamToOpenAIAgentsTextStream,
  type OpenAIAgentsStreamTextDelta,
} from "./stream.ts";
export { asapToolsForOpenAIAgents, asapToolsForOpenAIAgentsSync } from "./tools.ts";
export { zodFromJsonSchema } from "./zod-from-json-schema.ts";
