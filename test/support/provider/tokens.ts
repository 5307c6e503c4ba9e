import { randomUUID } from "node:crypto";
import {
  calculateJwkThumbprint,
  compactVerify,
  decodeJwt,
  decodeProtectedHeader,
  importJWK,
  type JWK,
  type JWTPayload,
} from "jose";
import { type Incoming, isObject, refuse } from "./http.ts";
import { type Agent, hostId, type State } from "./state.ts";

const JTI_MEMORY_MS = 90_000;
const IAT_LEEWAY_S = 60;

type Fail = (detail: string, status?: number) => never;

/** Whether a token is used up by this request, or only has to be unused. */
type Use = "spend" | "keep";

export function isPublicKey(key: unknown): key is JWK {
  return isObject(key) && key.kty === "OKP" && key.crv === "Ed25519" && typeof key.x === "string";
}

export async function authenticateHost(state: State, request: Incoming, use: Use) {
  const fail: Fail = (detail, status = 401) => refuse(status, detail);
  const { token, claims } = decode(request, "host", fail);
  const key = claims.host_public_key;
  if (!isPublicKey(key)) fail("missing or invalid host_public_key claim");
  await verify(state, token, claims, key, "host", fail);
  const thumbprint = await calculateJwkThumbprint(key);
  if (claims.iss !== thumbprint) fail("iss does not match host_public_key thumbprint");
  const id = hostId(thumbprint);
  checkJti(state, `${id} ${claims.jti}`, use, fail);
  if (state.hosts.get(id)?.status === "revoked") fail("host revoked", 403);
  return { id, claims };
}

export async function authenticateAgent(state: State, request: Incoming, use: Use): Promise<Agent> {
  const fail: Fail = (detail, status = 401) => refuse(status, detail, { request_id: randomUUID() });
  const { token, claims } = decode(request, "agent", fail);
  const agent = state.agents.get(claims.sub ?? fail("missing sub (agent id)"));
  if (!agent) fail("unknown agent");
  if (agent.status !== "active") fail(`agent session not usable: ${agent.status}`);
  await verify(state, token, claims, agent.key, "agent", fail);
  const host = state.hosts.get(hostId(claims.iss ?? fail("missing iss (host thumbprint)")));
  if (!host) fail("unknown host for iss");
  if (host !== agent.host) fail("agent host_id does not match iss host");
  checkJti(state, `${agent.id} ${claims.jti}`, use, fail);
  if (agent.outlived) fail(agent.outlived === "max" ? "agent_expired" : "agent_revoked", 403);
  return agent;
}

function decode(request: Incoming, kind: string, fail: Fail) {
  const token = /^Bearer (.+)$/.exec(String(request.headers.authorization))?.[1];
  if (!token) refuse(401, "Authentication required");
  let typ: unknown;
  let claims: JWTPayload;
  try {
    typ = decodeProtectedHeader(token).typ;
    claims = decodeJwt(token);
  } catch {
    fail("invalid JWT structure: decode_error: Invalid JSON Web Signature");
  }
  if (typ !== `${kind}+jwt`) fail(`invalid typ for ${kind} JWT`);
  return { token, claims };
}

async function verify(
  state: State,
  token: string,
  claims: JWTPayload,
  key: JWK,
  kind: string,
  fail: Fail,
): Promise<void> {
  try {
    await compactVerify(token, await importJWK(key, "EdDSA"), { algorithms: ["EdDSA", "Ed25519"] });
  } catch {
    fail(`invalid ${kind} JWT: bad_signature: `);
  }
  const now = state.now() / 1000;
  if (typeof claims.exp !== "number" || claims.exp <= now) fail("token expired or missing exp");
  if ((claims.iat ?? now) > now + IAT_LEEWAY_S) fail("invalid iat (too far in the future)");
  if (!claims.jti) fail("missing jti");
  if (![claims.aud].flat().includes(state.id)) fail("audience mismatch");
}

function checkJti(state: State, key: string, use: Use, fail: Fail): void {
  if ((state.spent.get(key) ?? 0) > state.now()) fail("jti replay detected");
  if (use === "spend") state.spent.set(key, state.now() + JTI_MEMORY_MS);
}
