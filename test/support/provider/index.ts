import { type Loopback, listen, type Received, sendEvents, sendJson } from "../loopback.ts";
import { agentRoutes } from "./agent-routes.ts";
import { capabilityRoutes } from "./capability-routes.ts";
import { discoveryRoutes, MANIFEST_PATH } from "./discovery-routes.ts";
import { type Answer, Refusal, refuse } from "./http.ts";
import { type Enrolled, newKey, register } from "./identity.ts";
import { messageRoutes } from "./message-routes.ts";
import { type Operator, operatorOf } from "./operator.ts";
import { type Rates, rateLimiter } from "./rate-limit.ts";
import type {
  Capability,
  Envelope,
  Execution,
  GrantRequest,
  MessageOptions,
  Route,
  State,
} from "./state.ts";

export { refuse } from "./http.ts";
export { refuseRpc } from "./message-routes.ts";
export { STOCK_MESSAGE_RATES, STOCK_RATES } from "./rate-limit.ts";
export type { Capability } from "./state.ts";

const ROUTES = new Map<string, Route>(
  Object.entries({ ...discoveryRoutes, ...agentRoutes, ...capabilityRoutes, ...messageRoutes }),
);

export interface ProviderOptions extends MessageOptions {
  capabilities: Capability[];
  /** Unlimited by default. */
  identityRates?: Rates;
  messageRates?: Rates;
  /** The manifest's id. */
  id?: string;
  /** Where it is mounted, such as "v1/". */
  prefix?: string;
  now?: () => number;
}

export interface TestProvider extends Loopback {
  /** The calls that passed every check, oldest first. */
  executions: Execution[];
  /** The envelopes that reached a handler, oldest first. */
  messages: Envelope[];
  operator: Operator;
  /** A new active agent, under a new host, that holds these grants. */
  enroll(grants: (string | GrantRequest)[]): Promise<Enrolled>;
}

/** An ASAP provider on loopback that answers as the reference gateway does. */
export async function startProvider(options: ProviderOptions): Promise<TestProvider> {
  const { now = Date.now, prefix = "", task, stream, bearer, maxMessageBytes } = options;
  const buckets = {
    identity: rateLimiter(options.identityRates ?? {}, now),
    message: rateLimiter(options.messageRates ?? {}, now),
  };

  async function route({ url, ...request }: Received): Promise<Answer> {
    const { pathname, searchParams } = new URL(url, state.url);
    const path = pathname.slice(state.url.pathname.length);
    const found = pathname.startsWith(state.url.pathname) && ROUTES.get(path);
    if (!found) refuse(404, "Not Found");
    if (found.method !== request.method) {
      return {
        status: 405,
        headers: { allow: found.method },
        body: { detail: "Method Not Allowed" },
      };
    }
    if (found.bucket) buckets[found.bucket]();
    return found.answer(state, { ...request, path, query: searchParams });
  }

  const server = await listen(async (request, response) => {
    const { status, body, headers, events } = await route(request).catch((error) => {
      if (error instanceof Refusal) return error.answer;
      throw error;
    });
    if (events) return sendEvents(response, events, headers);
    const scheme = request.headers.authorization ? "ASAP" : "Bearer, ASAP";
    const challenge = `${scheme} discovery="${new URL(MANIFEST_PATH, state.url)}"`;
    sendJson(response, status, body, {
      "asap-version": "2.2",
      ...(status === 401 && { "www-authenticate": challenge }),
      ...headers,
    });
  });

  const state: State = {
    id: options.id ?? "urn:asap:agent:demo-gateway",
    url: new URL(prefix, server.url),
    now,
    capabilities: new Map(options.capabilities.map((capability) => [capability.name, capability])),
    hosts: new Map(),
    agents: new Map(),
    spent: new Map(),
    executions: [],
    messages: [],
    nonces: new Set(),
    task,
    stream,
    bearer,
    maxMessageBytes,
  };
  const operator = operatorOf(state);

  async function enroll(grants: (string | GrantRequest)[]): Promise<Enrolled> {
    const host = await newKey();
    const names = grants.map((grant) => (typeof grant === "string" ? grant : grant.name));
    operator.activateHost(host.thumbprint, names);
    const { agentId, agentJwt } = await register(state.url, host, grants, now);
    return { agentId, agentJwt };
  }

  return {
    ...server,
    url: state.url,
    executions: state.executions,
    messages: state.messages,
    operator,
    enroll,
  };
}
