import { isId, isIdList } from "../gate/ids.ts";
import { assertKnownKeys } from "../gate/known-keys.ts";
import type { GateOptions } from "../gate/options.ts";
import type { Store } from "../gate/store.ts";
import type { Signer } from "../log/keys.ts";
import type { Person } from "./context.ts";

export interface OidcOptions {
  issuer: string;
  clientId: string;
  /** A public client has none. */
  clientSecret?: string;
  /** Must hold the id that `identify` gives the same person, or they could approve their own call. */
  idClaim: string;
  /** "roles" by default. A name, or a path such as "realm_access.roles". */
  rolesClaim?: string;
  /** Once it is named, nobody signs in without it, but for those with `allTenantsRole`. */
  tenantClaim?: string;
  /** An auditor who also has this role reads the receipts of every tenant. */
  allTenantsRole?: string;
  /** Claims that a policy reads as attributes of `approver`. */
  attributes?: string[];
  /** "openid profile email" by default. */
  scope?: string;
}

export interface ConsoleOptions extends Pick<GateOptions, "trustedKeys" | "onApproval"> {
  store: Store;
  signer: Signer;
  /** The host's own sign-in: who sent this request, or nothing for a stranger. */
  authenticate?(request: Request): Person | undefined | null | Promise<Person | undefined | null>;
  oidc?: OidcOptions;
  /** As the browser sees it, such as "https://ops.example.com". Without it, only loopback is served. */
  origin?: string;
  /** Where it is mounted, such as "/console". */
  basePath?: string;
  /** Seals cookies and forms. Instances behind one address share it. Random by default. */
  secret?: string;
  /** "auditor" by default. */
  auditorRole?: string;
  /** The header in which your proxy names the client, such as "x-real-ip". */
  addressHeader?: string;
  /** A file for the audit pages' index, so that a restart is quick. Temporary by default. */
  catalog?: string;
}

type Rules<T> = Record<keyof T, [expected: string, holds: (value: unknown) => boolean]>;

const optional = (holds: (value: unknown) => boolean) => (v: unknown) =>
  v === undefined || holds(v);
const matching = (form: RegExp) => optional((v) => typeof v === "string" && form.test(v));
const NAME: Rules<{ name: 0 }>["name"] = ["a name", optional(isId)];
const GATE_CHECKS: typeof NAME = ["", () => true];
const SAFE = "with https, or with http on loopback";

const RULES: Rules<ConsoleOptions> = {
  store: ["a store, such as sqliteStore(path)", Boolean],
  signer: GATE_CHECKS,
  trustedKeys: GATE_CHECKS,
  onApproval: GATE_CHECKS,
  authenticate: ["a function", optional((v) => typeof v === "function")],
  oidc: ["an object with issuer, clientId and idClaim", optional(Boolean)],
  origin: [
    `an address with no path, such as "https://ops.example.com", ${SAFE}`,
    optional((v) => isSafeUrl(v) && new URL(v).href === `${new URL(v).origin}/`),
  ],
  basePath: ['a path such as "/console", with no "/" at its end', matching(/^(\/[\w-]+)*$/)],
  secret: ["at least 32 random characters", matching(/^.{32,}$/s)],
  auditorRole: NAME,
  catalog: ["the path of a file", matching(/\S/)],
  addressHeader: ["a header's name", matching(/^[\w-]+$/)],
};

const OIDC_RULES: Rules<OidcOptions> = {
  issuer: [`the provider's URL, ${SAFE}`, isSafeUrl],
  clientId: ["the id that the provider gave this console", isId],
  clientSecret: ["text", matching(/./)],
  idClaim: ['the claim that holds the id which identify() gives a principal, such as "sub"', isId],
  rolesClaim: NAME,
  tenantClaim: NAME,
  allTenantsRole: NAME,
  attributes: ["a list of claims", optional(isIdList)],
  scope: ['scopes that include "openid"', matching(/(^| )openid( |$)/)],
};

export function assertUsable(options: ConsoleOptions): void {
  check("createConsole()", "", options, RULES);
  if (options.oidc) check("oidc", "oidc.", options.oidc, OIDC_RULES);
  if (options.oidc && options.authenticate) {
    throw new TypeError("Give either oidc or authenticate, so that a person has one id");
  }
}

function check<T extends object>(subject: string, prefix: string, given: T, rules: Rules<T>): void {
  assertKnownKeys(subject, given, Object.keys(rules));
  for (const name of Object.keys(rules) as (keyof T & string)[]) {
    const [expected, holds] = rules[name];
    if (!holds(given[name])) throw new TypeError(`${prefix}${name} must be ${expected}`);
  }
}

export function isLoopback(hostname: string): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|\[::1\]|::1)$/.test(hostname);
}

export function isSafeUrl(value: unknown): value is string {
  if (typeof value !== "string" || !URL.canParse(value)) return false;
  const { protocol, hostname } = new URL(value);
  return protocol === "https:" || (protocol === "http:" && isLoopback(hostname));
}
