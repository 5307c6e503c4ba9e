import type { KeyObject } from "node:crypto";
import { compactVerify, decodeJwt, type JWTPayload } from "jose";
import { providerUrl } from "../asap/client.ts";
import { type IdentityKey, readKey } from "../asap/identity-keys.ts";
import { LookUp } from "../asap/look-up.ts";
import { fetchManifest } from "../asap/manifest.ts";
import { sameProviderOrigin } from "../asap/provider-scope.ts";
import type { Guard } from "../gate/guard.ts";
import { isId } from "../gate/ids.ts";
import { assertKnownKeys } from "../gate/known-keys.ts";
import { allow, deny, type Verdict } from "../gate/verdict.ts";
import { isRecord } from "../log/json.ts";

export interface JwtScopeOptions {
  /**
   * What `aud` must hold: one id, or ids by provider URL, and then other providers are denied. By
   * default, the id in the manifest of the call's provider.
   */
  readonly audience?: string | Readonly<Record<string, string>>;
  /** Ed25519 public keys, one of which must have signed the token. Unchecked by default. */
  readonly keys?: readonly IdentityKey[];
  /** For the manifest. */
  readonly fetch?: typeof fetch;
}

const MANIFEST_MAX_AGE_MS = 300_000;

/** Denies an ASAP call or a handoff whose token is not meant for it. No reason quotes the token. */
export function jwtScope(options: JwtScopeOptions = {}): Guard {
  assertKnownKeys("jwtScope()", options, ["audience", "keys", "fetch"]);
  const audienceOf = audiences(options);
  const keys = options.keys === undefined ? undefined : publicKeys(options.keys);

  return {
    name: "jwtScope",
    mayAsk: () => false,
    async check({ provider, capability }, view) {
      if (provider === undefined) return allow();
      const token = await view.token();
      if (!token) return allow();
      if (!sameProviderOrigin(token.scope, provider)) {
        return broke("provider", "is scoped to another provider");
      }
      const claims = claimsOf(token.value);
      if (!claims) return broke("format", "is not a JWT");
      if (keys && !(await isSignedBy(keys, token.value))) {
        return broke("signature", "is not signed by any of the given keys");
      }
      const audience = await audienceOf(providerUrl(provider).href);
      if (audience === undefined)
        return broke("audience", "is for a provider with no audience set");
      if (![claims.aud].flat().includes(audience)) return broke("audience", "has another audience");

      const { exp, nbf = 0, capabilities } = claims;
      const now = Date.now() / 1000;
      if (typeof exp !== "number" || exp <= now) return broke("time", "has expired, or has no exp");
      if (typeof nbf !== "number" || nbf > now) return broke("time", "is not valid yet");
      if (capability === undefined || capabilities === undefined) return allow();
      return Array.isArray(capabilities) && capabilities.includes(capability)
        ? allow()
        : broke("capability", "does not list this capability");
    },
  };
}

function broke(rule: string, fault: string): Verdict {
  return { ...deny(`The token ${fault}`), rules: [rule] };
}

function claimsOf(token: string): JWTPayload | undefined {
  try {
    return decodeJwt(token);
  } catch {
    return undefined;
  }
}

function publicKeys(keys: readonly IdentityKey[]): KeyObject[] {
  if (!Array.isArray(keys) || keys.length === 0) {
    throw new TypeError("keys must list at least one key, such as [identity.publicKey]");
  }
  return keys.map((key) => readKey("Each of keys", key, "public"));
}

function isSignedBy(keys: readonly KeyObject[], token: string): Promise<boolean> {
  const algorithms = ["EdDSA", "Ed25519"];
  return Promise.any(keys.map((key) => compactVerify(token, key, { algorithms }))).then(
    () => true,
    () => false,
  );
}

type AudienceOf = (provider: string) => string | undefined | Promise<string>;

function audiences({ audience, fetch }: JwtScopeOptions): AudienceOf {
  if (isId(audience)) return () => audience;
  if (isRecord(audience) && Object.values(audience).every(isId)) {
    const ids = new Map(Object.entries(audience).map(([url, id]) => [providerUrl(url).href, id]));
    return (provider) => ids.get(provider);
  }
  if (audience !== undefined) throw new TypeError("audience must be an id, or ids by provider URL");

  const manifests = new Map<string, LookUp<{ id: string }>>();
  return async (provider) => {
    const manifest =
      manifests.get(provider) ??
      new LookUp(() => fetchManifest(provider, { fetch }), MANIFEST_MAX_AGE_MS);
    manifests.set(provider, manifest);
    return (await manifest.get()).id;
  };
}
