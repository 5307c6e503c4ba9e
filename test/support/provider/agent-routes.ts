import { randomBytes } from "node:crypto";
import { type Answer, type Incoming, jsonBody, refuse, requiredQuery } from "./http.ts";
import {
  type Agent,
  type Approval,
  type Grant,
  type GrantRequest,
  grant,
  type Route,
  type State,
} from "./state.ts";
import { authenticateHost, isPublicKey } from "./tokens.ts";

const APPROVAL_MS = 600_000;
const DEVICE_URL = "https://asap.local/device";

export const agentRoutes: Record<string, Route> = {
  "asap/agent/register": { method: "POST", bucket: "identity", answer: register },
  "asap/agent/status": { method: "GET", bucket: "identity", answer: status },
};

async function register(state: State, request: Incoming): Promise<Answer> {
  const { id, claims } = await authenticateHost(state, request, "spend");
  const key = claims.agent_public_key;
  if (!key) refuse(400, "missing or invalid agent_public_key claim in host JWT");
  if (!isPublicKey(key)) refuse(400, "invalid agent_public_key JWK");
  const asked = (jsonBody(request).capabilities ?? []) as (string | GrantRequest)[];
  const requests = asked.map((item) => (typeof item === "string" ? { name: item } : item));

  const host = state.hosts.get(id) ?? { id, status: "pending", defaults: [] };
  state.hosts.set(id, host);
  const known = [...state.agents.values()].find((it) => it.host === host && it.key.x === key.x);
  if (known) return { status: 200, body: summary(known) };

  const agent: Agent = {
    id: randomCode(26),
    host,
    key,
    status: "pending",
    grants: new Map(),
    created: state.now(),
  };
  state.agents.set(agent.id, agent);
  if (host.status === "active" && requests.every(({ name }) => host.defaults.includes(name))) {
    const grants = activate(state, agent, requests).map(({ capability, status, reason }) => ({
      capability,
      status,
      reason,
    }));
    const agent_capability_grants = grants.length > 0 ? grants : undefined;
    return { status: 200, body: { ...summary(agent), agent_capability_grants } };
  }
  const expires = state.now() + APPROVAL_MS;
  agent.approval = { state: "pending", code: randomCode(8), expires, requests };
  return { status: 200, body: { ...summary(agent), approval: terms(state, agent.approval) } };
}

async function status(state: State, request: Incoming): Promise<Answer> {
  const agentId = requiredQuery(request, "agent_id");
  const { id } = await authenticateHost(state, request, "keep");
  const agent = state.agents.get(agentId) ?? refuse(404, "unknown agent_id");
  if (agent.host.id !== id) refuse(403, "agent does not belong to this host");

  // As on the gateway, an operator's answer takes effect only when the host polls.
  const { approval } = agent;
  if (approval && agent.status === "pending") {
    if (approval.state === "approved") activate(state, agent, approval.requests);
    if (approval.state === "denied") agent.status = "rejected";
  }
  const waiting = approval?.state === "pending";
  const outcome = waiting && approval.expires <= state.now() ? "expired" : approval?.state;
  const grants = agent.status === "active" ? [...agent.grants.values()] : [];
  const body = {
    ...summary(agent),
    capabilities: grants,
    agent_capability_grants: grants,
    lifecycle: lifecycle(agent),
    approval_status: outcome,
    approval: waiting ? { ...terms(state, approval), state: outcome } : undefined,
    deny_reason: approval?.reason,
  };
  return { status: 200, body };
}

function activate(state: State, agent: Agent, requests: GrantRequest[]): Grant[] {
  agent.status = "active";
  agent.activated = state.now();
  return requests.map((request) => grant(state, agent, request));
}

function summary(agent: Agent): object {
  return { agent_id: agent.id, host_id: agent.host.id, status: agent.status };
}

function lifecycle({ created, activated }: Agent): object {
  return {
    mode: "delegated",
    session_ttl: null,
    max_lifetime: null,
    absolute_lifetime: null,
    created_at: new Date(created).toISOString(),
    activated_at: activated === undefined ? null : new Date(activated).toISOString(),
    last_used_at: null,
  };
}

function terms(state: State, { code, expires }: Approval): object {
  return {
    method: "device_authorization",
    verification_uri: DEVICE_URL,
    verification_uri_complete: `${DEVICE_URL}?user_code=${code}`,
    user_code: code,
    binding_message: null,
    expires_in: Math.max(1, Math.floor((expires - state.now()) / 1000)),
    interval: 5,
  };
}

function randomCode(length: number): string {
  return randomBytes(length).toString("hex").slice(0, length).toUpperCase();
}
