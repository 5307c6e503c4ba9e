import { type KeyObject, randomUUID } from "node:crypto";
import { calculateJwkThumbprint, type JWTPayload, SignJWT } from "jose";
import { assertKnownKeys } from "../gate/known-keys.ts";
import { type AgentStatus, agentStatus, registerAgent, requestGrant } from "./agent-routes.ts";
import { ApprovalWait } from "./approval-wait.ts";
import { checkedId } from "./capabilities.ts";
import { type AgentJwt, type AsapExecuteClient, connectionOf, providerUrl } from "./client.ts";
import { FatalError } from "./errors.ts";
import { Escalations } from "./escalation.ts";
import { type PublicJwk, publicJwkOf, readKey } from "./identity-keys.ts";
import { type AgentIdentityOptions, checkIdentityOptions, declaredIn } from "./identity-options.ts";
import { fetchManifest } from "./manifest.ts";

/** An active agent at one provider, and a client for it. Its keys are held only by its functions. */
export interface AgentIdentity extends AsapExecuteClient {
  readonly provider: string;
  readonly agentId: string;
  readonly hostId: string;
  readonly audience: string;
  /** Verifies this agent's tokens. */
  readonly publicKey: PublicJwk;
  /** Signs a fresh token. */
  readonly agentJwt: () => Promise<string>;
  status(options?: { signal?: AbortSignal }): Promise<AgentStatus>;
  /** Escalates, and resolves once the agent holds the capability. It may be passed on unbound. */
  requestCapability(capability: string, options?: { signal?: AbortSignal }): Promise<void>;
}

// A gateway remembers a spent token for 90 s, so one that lived longer could be replayed.
const TOKEN_LIFE_S = 60;
// Long enough to sit out a gateway's budget for the minute.
const PATIENT_RETRY_WAIT_MS = 70_000;

/** Registers an agent, or finds it again by its key, and waits until it is active. */
export async function createAgentIdentity(options: AgentIdentityOptions): Promise<AgentIdentity> {
  checkIdentityOptions(options);
  const declared = declaredIn(options);
  const provider = providerUrl(options.provider);
  const hostKey = readKey("hostKey", options.hostKey, "private");
  const agentKey = readKey("agentKey", options.agentKey, "private");
  const { onApproval, approvalTimeoutMs, pollIntervalMs, signal } = options;
  const waiting = { onApproval, approvalTimeoutMs, pollIntervalMs };
  const connection = connectionOf(options);
  const patiently = (agentJwt: AgentJwt, signal: AbortSignal) => {
    const { maxRetryWaitMs = PATIENT_RETRY_WAIT_MS } = connection;
    return { ...connection, maxRetryWaitMs, agentJwt, signal };
  };

  const audience =
    options.audience ?? (await fetchManifest(provider, { ...connection, signal })).id;
  const publicKey = publicJwkOf(agentKey);
  const host = { host_public_key: publicJwkOf(hostKey) };
  const shared = { iss: await calculateJwkThumbprint(host.host_public_key), aud: audience };
  const hostJwt = () => sign(hostKey, "host+jwt", { ...shared, ...host });
  const vouch = () =>
    sign(hostKey, "host+jwt", { ...shared, ...host, agent_public_key: publicKey });

  const wait = new ApprovalWait("The agent's registration", waiting);
  const { agentId, hostId } = await wait.run(signal, async () => {
    let status = await registerAgent(provider, options.capabilities, patiently(vouch, wait.signal));
    const { agentId } = status;
    const poll = () => agentStatus(provider, agentId, patiently(hostJwt, wait.signal));
    // For a key that it knows, a provider tells neither of the approval nor of its outcome.
    if (status.status === "pending" && !status.approval) status = await poll();
    if (status.status === "pending") status = await wait.outlast(status, poll);
    return assertActive(status);
  });

  const agentJwt = () => sign(agentKey, "agent+jwt", { ...shared, sub: agentId });
  const escalations = new Escalations(
    {
      status: async (signal) =>
        assertActive(await agentStatus(provider, agentId, patiently(hostJwt, signal))),
      request: (request, signal) => requestGrant(provider, request, patiently(agentJwt, signal)),
    },
    waiting,
  );
  return Object.freeze({
    ...connection,
    provider: provider.href,
    capabilities: Object.freeze([...declared.keys()]),
    agentId,
    hostId,
    audience,
    publicKey,
    agentJwt,
    async status(more = {}) {
      assertKnownKeys("status()", more, ["signal"]);
      return agentStatus(provider, agentId, { ...connection, ...more, agentJwt: hostJwt });
    },
    async requestCapability(name, more = {}) {
      assertKnownKeys("requestCapability()", more, ["signal"]);
      return escalations.request(declared.get(name) ?? { name: checkedId(name) }, more.signal);
    },
  } satisfies AgentIdentity);
}

function sign(key: KeyObject, typ: string, claims: JWTPayload): Promise<string> {
  const iat = Math.floor(Date.now() / 1000);
  return new SignJWT({ ...claims, iat, exp: iat + TOKEN_LIFE_S, jti: randomUUID() })
    .setProtectedHeader({ alg: "EdDSA", typ })
    .sign(key);
}

function assertActive(agent: AgentStatus): AgentStatus {
  const { status, agentId, denyReason } = agent;
  if (status === "active") return agent;
  const state =
    status === "pending" ? "was not approved in time" : `is ${JSON.stringify(status.slice(0, 40))}`;
  throw new FatalError({
    taxonomyCode: "AGENT_NOT_ACTIVE",
    message: `The agent ${state} at the provider. Ask its operator, or register a new agentKey`,
    details: { agentId, status, denyReason },
  });
}
