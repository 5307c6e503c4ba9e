// OpenID Connect: the code flow with PKCE, state and nonce, and the person that its claims describe.
import * as client from "openid-client";
import { isId, isIdList } from "../../gate/ids.ts";
import { isRecord } from "../../log/json.ts";
import type { Person } from "../context.ts";
import type { OidcOptions } from "../options.ts";
import { SignInError } from "./refusal.ts";

/** What the browser keeps between leaving for the provider and coming back. */
export interface Flow {
  pkceCodeVerifier: string;
  expectedState: string;
  expectedNonce: string;
}

type Claims = Record<string, unknown>;

const TIMEOUT_SECONDS = 10;

export class Oidc {
  #discovery?: Promise<client.Configuration>;

  constructor(private readonly options: OidcOptions) {}

  async start(callback: string): Promise<{ url: URL; flow: Flow }> {
    const flow = {
      pkceCodeVerifier: client.randomPKCECodeVerifier(),
      expectedState: client.randomState(),
      expectedNonce: client.randomNonce(),
    };
    const url = client.buildAuthorizationUrl(await this.#discover(), {
      redirect_uri: callback,
      scope: this.options.scope ?? "openid profile email",
      state: flow.expectedState,
      nonce: flow.expectedNonce,
      code_challenge: await client.calculatePKCECodeChallenge(flow.pkceCodeVerifier),
      code_challenge_method: "S256",
    });
    return { url, flow };
  }

  async finish(url: URL, flow: Flow): Promise<Person> {
    const config = await this.#discover();
    const tokens = await client.authorizationCodeGrant(config, url, flow);
    // With a nonce expected, there is an ID token or an error.
    const signed = tokens.claims() as client.IDToken;
    const { idClaim, rolesClaim = "roles", tenantClaim, attributes = [] } = this.options;
    const wanted = [idClaim, rolesClaim, tenantClaim ?? [], attributes].flat();
    if (idClaim === "email") wanted.push("email_verified");
    const isShort = wanted.some((name) => claim(signed, name) === undefined);
    const more =
      isShort && config.serverMetadata().userinfo_endpoint
        ? await client.fetchUserInfo(config, tokens.access_token, signed.sub)
        : {};
    return personOf({ ...more, ...signed }, this.options);
  }

  /** On first use, and again after a failure, so that the console starts while the provider is away. */
  #discover(): Promise<client.Configuration> {
    const { issuer, clientId, clientSecret } = this.options;
    const url = new URL(issuer);
    const execute = [client.enableNonRepudiationChecks];
    if (url.protocol === "http:") execute.push(client.allowInsecureRequests);
    this.#discovery ??= client
      .discovery(url, clientId, clientSecret, undefined, { execute, timeout: TIMEOUT_SECONDS })
      .catch((error) => {
        this.#discovery = undefined;
        throw error;
      });
    return this.#discovery;
  }
}

function personOf(claims: Claims, options: OidcOptions): Person {
  const { idClaim, rolesClaim = "roles", tenantClaim, allTenantsRole, attributes = [] } = options;
  const lacks = (name: string): SignInError =>
    new SignInError(`Your account has no usable "${name}" claim. Ask an administrator to set it.`);

  const id = claim(claims, idClaim);
  if (!isId(id)) throw lacks(idClaim);
  // Where people may type in any address, they could take a colleague's.
  if (idClaim === "email" && claims.email_verified !== true) throw lacks("email_verified");
  const roles = [claim(claims, rolesClaim) ?? []].flat();
  if (!isIdList(roles)) throw lacks(rolesClaim);
  const allTenants = allTenantsRole !== undefined && roles.includes(allTenantsRole);
  const tenant = tenantClaim && claim(claims, tenantClaim);
  if (tenantClaim && !isId(tenant) && !allTenants) throw lacks(tenantClaim);
  return {
    ...Object.fromEntries(attributes.map((name) => [name, claim(claims, name)])),
    id,
    roles,
    name: isId(claims.name) ? claims.name : undefined,
    tenant: isId(tenant) ? tenant : undefined,
    allTenants: allTenants || undefined,
  };
}

/** A name may itself hold dots, as a URL does. */
function claim(claims: Claims, name: string): unknown {
  const steps = Object.hasOwn(claims, name) ? [name] : name.split(".");
  return steps.reduce<unknown>(
    (within, step) => (isRecord(within) && Object.hasOwn(within, step) ? within[step] : undefined),
    claims,
  );
}
