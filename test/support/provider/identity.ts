import { randomUUID } from "node:crypto";
import {
  type CryptoKey,
  calculateJwkThumbprint,
  exportJWK,
  generateKeyPair,
  type JWK,
  type JWTPayload,
  SignJWT,
} from "jose";
import { MANIFEST_PATH } from "./discovery-routes.ts";
import type { GrantRequest } from "./state.ts";

export interface Key {
  privateKey: CryptoKey;
  jwk: JWK;
  thumbprint: string;
}

export interface Enrolled {
  agentId: string;
  /** Signs a fresh token each time. */
  agentJwt(): Promise<string>;
}

export async function newKey(): Promise<Key> {
  const { privateKey, publicKey } = await generateKeyPair("EdDSA");
  const jwk = await exportJWK(publicKey);
  return { privateKey, jwk, thumbprint: await calculateJwkThumbprint(jwk) };
}

export function signToken(key: Key, typ: string, claims: JWTPayload): Promise<string> {
  return new SignJWT(claims).setProtectedHeader({ alg: "EdDSA", typ }).sign(key.privateKey);
}

/** Registers a new agent under `host`, over HTTP, so it works against any gateway. */
export async function register(
  provider: URL,
  host: Key,
  capabilities: (string | GrantRequest)[],
  now: () => number = Date.now,
): Promise<Enrolled & { key: Key }> {
  const manifest = (await (await fetch(new URL(MANIFEST_PATH, provider))).json()) as { id: string };
  const claims = (): JWTPayload => {
    const iat = Math.floor(now() / 1000);
    return { iss: host.thumbprint, aud: manifest.id, iat, exp: iat + 60, jti: randomUUID() };
  };
  const key = await newKey();
  const keys = { host_public_key: host.jwk, agent_public_key: key.jwk };
  const token = await signToken(host, "host+jwt", { ...claims(), ...keys });
  const response = await fetch(new URL("asap/agent/register", provider), {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify({ capabilities }),
  });
  if (!response.ok) throw new Error(`Registration failed: ${await response.text()}`);
  const { agent_id: agentId } = (await response.json()) as { agent_id: string };
  const agentJwt = () => signToken(key, "agent+jwt", { ...claims(), sub: agentId });
  return { agentId, agentJwt, key };
}
