import type { JWK } from "jose";
import type { Answer, Incoming } from "./http.ts";

export interface Capability {
  name: string;
  description: string;
  input_schema?: object;
  output_schema?: object;
  location?: string;
  /** What a real provider would do. Without it, execute only authorizes, as the gateway does. */
  run?(args: Record<string, unknown>): unknown;
}

export interface GrantRequest {
  name: string;
  constraints?: Record<string, unknown>;
}

export interface Grant {
  capability: string;
  status: "active" | "denied";
  constraints?: Record<string, unknown>;
  granted_by: string;
  reason?: string;
  expires_at?: string;
}

export interface Host {
  id: string;
  status: "pending" | "active" | "revoked";
  defaults: string[];
}

export interface Approval {
  state: "pending" | "approved" | "denied";
  code: string;
  expires: number;
  requests: GrantRequest[];
  reason?: string;
}

export interface Agent {
  id: string;
  host: Host;
  key: JWK;
  status: "pending" | "active" | "rejected" | "revoked";
  /** Which lifetime it has outlived, if any. */
  outlived?: "max" | "absolute";
  grants: Map<string, Grant>;
  approval?: Approval;
  created: number;
  activated?: number;
}

export interface Execution {
  agentId: string;
  capability: string;
  arguments: unknown;
}

export interface Envelope {
  id: string;
  asap_version: string;
  timestamp: string;
  sender: string;
  recipient: string;
  payload_type: string;
  payload: { conversation_id: string; skill_id: string; input: Record<string, unknown> };
  extensions?: Record<string, unknown>;
}

export interface TaskOutcome {
  /** "completed" by default. */
  status?: string;
  result?: unknown;
}

/** How the provider treats messages. A handler that throws anything but a Refusal has crashed. */
export interface MessageOptions {
  /** Echoes the input by default. */
  task?(payload: Envelope["payload"], envelope: Envelope): TaskOutcome | Promise<TaskOutcome>;
  /** Gives each event's payload. Without it streams are refused, as on a stock gateway. */
  stream?(payload: Envelope["payload"]): Iterable<object> | AsyncIterable<object>;
  /** Turns on bearer mode: the sender that a token stands for, if it is valid. */
  bearer?(token: string): string | undefined | Promise<string | undefined>;
  maxMessageBytes?: number;
}

export interface State extends MessageOptions {
  /** The manifest's id, and so the audience of every token. */
  id: string;
  url: URL;
  now(): number;
  capabilities: Map<string, Capability>;
  hosts: Map<string, Host>;
  agents: Map<string, Agent>;
  /** When each spent `jti` will be forgotten. */
  spent: Map<string, number>;
  executions: Execution[];
  messages: Envelope[];
  nonces: Set<unknown>;
}

export interface Route {
  method: "GET" | "POST";
  bucket?: "identity" | "message";
  answer(state: State, request: Incoming): Answer | Promise<Answer>;
}

export const hostId = (thumbprint: string): string => `urn:asap:host:${thumbprint}`;

export function grant(state: State, agent: Agent, { name, constraints }: GrantRequest): Grant {
  const base = { capability: name, granted_by: agent.host.id };
  const made: Grant = state.capabilities.has(name)
    ? { ...base, status: "active", constraints }
    : { ...base, status: "denied", reason: `capability '${name}' not found` };
  agent.grants.set(name, made);
  return made;
}
