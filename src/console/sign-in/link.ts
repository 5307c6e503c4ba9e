// One-time links. The log's signer signs them, so nothing in the store can make one.
import { randomUUID, verify } from "node:crypto";
import { assertKnownKeys } from "../../gate/known-keys.ts";
import { parseDuration } from "../../gate/time.ts";
import type { PublicKey, Signer } from "../../log/keys.ts";
import type { Person } from "../context.ts";
import { isSafeUrl } from "../options.ts";
import { checkPerson } from "./person.ts";
import type { Ticket } from "./spent.ts";

export interface LinkOptions {
  signer: Signer;
  /** The console's address, with its base path. The link works nowhere else. */
  url: string;
  person: Person;
  /** "15m" by default, and at most "24h". */
  expiresIn?: string;
}

export interface Link extends Ticket {
  url: string;
  person: Person;
}

/** A signed note may hold no NUL and ends in a newline, so these bytes are never a checkpoint. */
const PREFIX = "\0toolwarden console link 1\0";
const MAX_LIFETIME_MS = 24 * 3_600_000;

/** A link that signs one person in once, at a console with neither `oidc` nor `authenticate`. */
export async function createLink(options: LinkOptions): Promise<string> {
  assertKnownKeys("createLink()", options, ["signer", "url", "person", "expiresIn"]);
  const lifetime = parseDuration(options.expiresIn ?? "15m");
  if (lifetime === undefined || lifetime > MAX_LIFETIME_MS) {
    throw new TypeError('A link lasts for a duration of up to a day, such as "15m"');
  }
  if (!isSafeUrl(options.url)) {
    throw new TypeError("url must be the console's address, with https, or with http on loopback");
  }
  const { origin, pathname } = new URL(options.url);
  const link: Link = {
    id: randomUUID(),
    expires: Date.now() + lifetime,
    url: origin + pathname.replace(/\/$/, ""),
    person: checkPerson("person", options.person),
  };
  const body = Buffer.from(JSON.stringify(link)).toString("base64url");
  const signature = await options.signer.sign(Buffer.from(PREFIX + body));
  return `${link.url}/sign-in?link=${body}.${Buffer.from(signature).toString("base64url")}`;
}

/** Nothing, unless this key signed it for this console and it has not expired. */
export function openLink(token: string, { key }: PublicKey, url: string): Link | undefined {
  const [, body, signature] = /^([\w-]{1,8000})\.([\w-]{86})$/.exec(token) ?? [];
  if (!body || !signature) return undefined;
  if (!verify(null, Buffer.from(PREFIX + body), key, Buffer.from(signature, "base64url"))) {
    return undefined;
  }
  const link: Link = JSON.parse(Buffer.from(body, "base64url").toString());
  return link.url === url && Date.now() < link.expires ? link : undefined;
}
