import { randomBytes } from "node:crypto";
import { type Answer, type Incoming, isObject, jsonBody, refuse, requiredQuery } from "./http.ts";
import {
  type Agent,
  type Approval,
  type Grant,
  type GrantRequest,
  grant,
  type Route,
  type State,
} from "./state.ts";
import { authenticateAgent, authenticateHost, isPublicKey } from "./tokens.ts";

const APPROVAL_MS = 600_000;
const DEVICE_URL = "https://asap.local/device";

/** The approvals that an escalation opened. Unlike a registration's, they vanish once answered. */
const escalations = new WeakSet<Approval>();

export const agentRoutes: Record<string, Route> = {
  "asap/agent/register": { method: "POST", bucket: "identity", answer: register },
  "asap/agent/status": { method: "GET", bucket: "identity", answer: status },
  "asap/agent/request-capability": { method: "POST", bucket: "identity", answer: escalate },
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
    const agent_capability_grants = briefly(activate(state, agent, requests));
    return { status: 200, body: { ...summary(agent), agent_capability_grants } };
  }
  agent.approval = openApproval(state, requests);
  return { status: 200, body: { ...summary(agent), approval: terms(state, agent.approval) } };
}

async function status(state: State, request: Incoming): Promise<Answer> {
  const agentId = requiredQuery(request, "agent_id");
  const { id } = await authenticateHost(state, request, "keep");
  const agent = state.agents.get(agentId) ?? refuse(404, "unknown agent_id");
  if (agent.host.id !== id) refuse(403, "agent does not belong to this host");

  // As on the gateway, an operator's answer takes effect only when the host polls.
  if (agent.approval && escalations.has(agent.approval) && !isOpen(state, agent.approval)) {
    const { state: outcome, requests } = agent.approval;
    if (outcome === "approved") for (const asked of requests) grant(state, agent, asked);
    agent.approval = undefined;
  }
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

/** With the gateway's traps: it replaces held grants, and keeps one approval for each agent. */
async function escalate(state: State, request: Incoming): Promise<Answer> {
  const agent = await authenticateAgent(state, request, "spend");
  const requests = escalationBody(jsonBody(request));
  const { host } = agent;
  const isDefault = ({ name }: GrantRequest) =>
    host.status === "active" && host.defaults.includes(name);
  const granted = requests.filter(isDefault).map((asked) => grant(state, agent, asked));
  const body = { ...summary(agent), agent_capability_grants: briefly(granted) };
  const rest = requests.filter((asked) => !isDefault(asked));
  if (rest.length === 0) return { status: 200, body };

  if (!agent.approval || !isOpen(state, agent.approval)) {
    agent.approval = openApproval(state, rest);
    escalations.add(agent.approval);
  }
  const approval = terms(state, agent.approval);
  return { status: 200, body: { ...body, status: "pending", approval } };
}

function escalationBody({ capabilities }: Record<string, unknown>): GrantRequest[] {
  const invalid = (type: string, loc: unknown[], msg: string, input: unknown, ctx?: object) =>
    refuse(400, [
      { type, loc, msg, input, ctx, url: `https://errors.pydantic.dev/2.13/v/${type}` },
    ]);
  const items: unknown[] = Array.isArray(capabilities) ? capabilities : [];
  if (items.length === 0) {
    const msg = "List should have at least 1 item after validation, not 0";
    const ctx = { field_type: "List", min_length: 1, actual_length: 0 };
    invalid("too_short", ["capabilities"], msg, items, ctx);
  }
  for (const [i, item] of items.entries()) {
    if (!isObject(item)) {
      invalid("dict_type", ["capabilities", i], "Input should be a valid dictionary", item);
    } else if (!item.name) refuse(400, "each capability must include a non-empty name");
  }
  return items as GrantRequest[];
}

function openApproval(state: State, requests: GrantRequest[]): Approval {
  return { state: "pending", code: randomCode(8), expires: state.now() + APPROVAL_MS, requests };
}

function isOpen(state: State, approval: Approval): boolean {
  return approval.state === "pending" && approval.expires > state.now();
}

function briefly(grants: Grant[]): object[] | undefined {
  if (grants.length === 0) return undefined;
  return grants.map(({ capability, status, reason }) => ({ capability, status, reason }));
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
