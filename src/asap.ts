export type { AgentStatus, ProviderApproval } from "./asap/agent-routes.ts";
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
export type { Grant, GrantRequest } from "./asap/grants.ts";
export { type AgentIdentity, createAgentIdentity } from "./asap/identity.ts";
export {
  generateIdentityKey,
  hostIdOf,
  type IdentityKey,
  loadOrCreateIdentityKey,
} from "./asap/identity-keys.ts";
export type { AgentIdentityOptions } from "./asap/identity-options.ts";
export { fetchManifest, type Manifest, type Skill } from "./asap/manifest.ts";
export { sameProviderOrigin } from "./asap/provider-scope.ts";
export {
  type Envelope,
  type SendAsapEnvelopeOptions,
  type SendAsapFetch,
  sendAsapEnvelope,
} from "./asap/send.ts";
export {
  type AsapStreamClient,
  type AsapStreamClientOptions,
  createAsapStreamClient,
  type StreamTaskStreamEnvelopesOptions,
  streamTaskStreamEnvelopes,
  type TaskStreamEnvelope,
  type TaskStreamPayload,
} from "./asap/stream.ts";
export {
  type ApprovalRequiredDetail,
  ApprovalRequiredError,
  CapabilityNotGrantedError,
} from "./gate/errors.ts";
export { type CapabilityGrantOptions, capabilityGrant } from "./guards/capability-grant.ts";
export { type JwtScopeOptions, jwtScope } from "./guards/jwt-scope.ts";
