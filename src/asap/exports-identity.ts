export { type CapabilityGrantOptions, capabilityGrant } from "../guards/capability-grant.ts";
export { type JwtScopeOptions, jwtScope } from "../guards/jwt-scope.ts";
export type { AgentStatus, ProviderApproval } from "./agent-routes.ts";
export type { Grant, GrantRequest } from "./grants.ts";
export { type AgentIdentity, createAgentIdentity } from "./identity.ts";
export {
  generateIdentityKey,
  hostIdOf,
  type IdentityKey,
  loadOrCreateIdentityKey,
} from "./identity-keys.ts";
export type { AgentIdentityOptions } from "./identity-options.ts";
export { sameProviderOrigin } from "./provider-scope.ts";
