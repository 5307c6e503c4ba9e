// The three requests under /asap/agent, and the shapes of their answers.
import { z } from "zod";
import { isRecord } from "../log/json.ts";
import { read, unset } from "./capabilities.ts";
import type { RequestOptions } from "./client.ts";
import type { Grant, GrantRequest } from "./grants.ts";
import type { JsonObject } from "./json.ts";

/** What a person needs in order to approve a registration or an escalation at the provider. */
export interface ProviderApproval {
  /** "device_authorization" comes with a URL and a code; "ciba" with a message. */
  readonly method: string;
  readonly url?: string;
  readonly code?: string;
  readonly message?: string;
  readonly expiresInMs?: number;
  /** How often the provider wants to be polled. */
  readonly intervalMs?: number;
}

export interface AgentStatus {
  readonly agentId: string;
  readonly hostId: string;
  /** "active", "pending", "rejected", "revoked" or "expired". */
  readonly status: string;
  readonly grants: readonly Grant[];
  /** There while a request waits for a person. */
  readonly approval?: ProviderApproval;
  readonly denyReason?: string;
}

const text = unset(z.string());
// A host shows it as a link, so it must not be `javascript:`.
const link = unset(z.url({ protocol: /^https?$/ })).catch(undefined);
const seconds = unset(z.number().transform((value) => value * 1000));

const GRANT = z.object({
  capability: z.string(),
  status: z.string(),
  constraints: unset(z.custom<JsonObject>(isRecord)),
  reason: text,
  expires_at: text,
});

const APPROVAL = z
  .object({
    method: z.string(),
    verification_uri: link,
    verification_uri_complete: link,
    user_code: text,
    binding_message: text,
    expires_in: seconds,
    interval: seconds,
  })
  .transform(
    (wire): ProviderApproval => ({
      method: wire.method,
      url: wire.verification_uri_complete ?? wire.verification_uri,
      code: wire.user_code,
      message: wire.binding_message,
      expiresInMs: wire.expires_in,
      intervalMs: wire.interval,
    }),
  );

const STATUS = z
  .object({
    agent_id: z.string().min(1),
    host_id: z.string(),
    status: z.string(),
    agent_capability_grants: unset(z.array(GRANT)),
    approval_status: text,
    approval: unset(APPROVAL),
    deny_reason: text,
  })
  .transform(
    (wire): AgentStatus => ({
      agentId: wire.agent_id,
      hostId: wire.host_id,
      status: wire.status,
      grants: wire.agent_capability_grants ?? [],
      // An expired approval is still listed.
      approval: (wire.approval_status ?? "pending") === "pending" ? wire.approval : undefined,
      denyReason: wire.deny_reason,
    }),
  );

/** Takes a host token that carries the agent's key. For a known key, the list is ignored. */
export function registerAgent(
  provider: URL,
  capabilities: readonly (string | GrantRequest)[],
  options: RequestOptions,
): Promise<AgentStatus> {
  const url = new URL("asap/agent/register", provider);
  return read({ url, body: { capabilities } }, STATUS, "register the agent", options);
}

/** Takes a host token. An operator's answer takes effect only when this is asked. */
export function agentStatus(
  provider: URL,
  agentId: string,
  options: RequestOptions,
): Promise<AgentStatus> {
  const url = new URL("asap/agent/status", provider);
  url.searchParams.set("agent_id", agentId);
  return read({ url }, STATUS, "give the agent's status", options);
}

/** Takes an agent token. The answer lists only what was settled at once. */
export function requestGrant(
  provider: URL,
  request: GrantRequest,
  options: RequestOptions,
): Promise<AgentStatus> {
  const url = new URL("asap/agent/request-capability", provider);
  const action = `grant ${JSON.stringify(request.name)}`;
  return read({ url, body: { capabilities: [request] } }, STATUS, action, options);
}
