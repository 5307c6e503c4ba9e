import { isId } from "../gate/ids.ts";
import { assertKnownKeys } from "../gate/known-keys.ts";
import { isRecord } from "../log/json.ts";
import type { WaitOptions } from "./approval-wait.ts";
import { checkedId } from "./capabilities.ts";
import { boundsOf, checkedBound, type RequestOptions } from "./client.ts";
import type { GrantRequest } from "./grants.ts";
import type { IdentityKey } from "./identity-keys.ts";

export interface AgentIdentityOptions extends Omit<RequestOptions, "agentJwt">, WaitOptions {
  readonly provider: URL | string;
  /** The private key of the application. It vouches for the agent. */
  readonly hostKey: IdentityKey;
  /** The private key of this agent. The same key finds the same agent again. */
  readonly agentKey: IdentityKey;
  /** Asked for when the agent first registers. */
  readonly capabilities: readonly (string | GrantRequest)[];
  /** These get tools too, and are asked for only by an escalation. */
  readonly onDemand?: readonly (string | GrantRequest)[];
  /** By default, the id in the provider's manifest. */
  readonly audience?: string;
}

const OPTIONS = [
  "provider",
  "hostKey",
  "agentKey",
  "capabilities",
  "onDemand",
  "audience",
  "onApproval",
  "approvalTimeoutMs",
  "pollIntervalMs",
  "signal",
  "fetch",
  "timeoutMs",
  "maxRetryWaitMs",
  "maxReplyBytes",
] satisfies (keyof AgentIdentityOptions)[];

export function checkIdentityOptions(options: AgentIdentityOptions): void {
  assertKnownKeys("createAgentIdentity()", options, OPTIONS);
  boundsOf(options);
  if (options.audience !== undefined && !isId(options.audience)) {
    throw new TypeError("audience must be the provider's id, as a string");
  }
  if (options.onApproval !== undefined && typeof options.onApproval !== "function") {
    throw new TypeError("onApproval must be a function");
  }
  for (const name of ["approvalTimeoutMs", "pollIntervalMs"] as const) {
    checkedBound(name, options[name] ?? 1);
  }
}

/** Every capability that the options name, by id. */
export function declaredIn(options: AgentIdentityOptions): Map<string, GrantRequest> {
  const { capabilities, onDemand = [] } = options;
  if (!Array.isArray(capabilities) || !Array.isArray(onDemand)) {
    throw new TypeError("capabilities and onDemand must be lists of ids or { name, constraints }");
  }
  const declared = new Map<string, GrantRequest>();
  for (const request of [...capabilities, ...onDemand].map(grantRequestOf)) {
    if (declared.has(request.name)) {
      throw new TypeError(`The capability ${JSON.stringify(request.name)} is listed twice`);
    }
    declared.set(request.name, request);
  }
  return declared;
}

// A misspelt `constraints` would ask for a grant with no bounds.
function grantRequestOf(item: string | GrantRequest): GrantRequest {
  if (typeof item === "string") return { name: checkedId(item) };
  assertKnownKeys("A capability", item, ["name", "constraints"]);
  if (item.constraints !== undefined && !isRecord(item.constraints)) {
    throw new TypeError("constraints must map argument names to rules, such as { max: 100 }");
  }
  return { name: checkedId(item.name), constraints: structuredClone(item.constraints) };
}
