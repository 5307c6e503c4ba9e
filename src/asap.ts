export {
  type CapabilityDescription,
  type CapabilityPage,
  type CapabilitySummary,
  describeCapability,
  type ExecuteCapabilityOptions,
  executeCapability,
  type ListCapabilitiesOptions,
  listCapabilities,
} from "./asap/capabilities.ts";
export type { AgentJwt, AsapExecuteClient, Connection, RequestOptions } from "./asap/client.ts";
export {
  type ConstraintViolation,
  FatalError,
  RecoverableError,
  RemoteFatalRPCError,
  RemoteRecoverableRPCError,
} from "./asap/errors.ts";
export * from "./asap/exports-identity.ts";
export * from "./asap/exports-wire.ts";
export {
  type ApprovalRequiredDetail,
  ApprovalRequiredError,
  CapabilityNotGrantedError,
} from "./gate/errors.ts";
