// Cookies and form tokens. Their key is never in the store, so the database signs nobody in.
import { createHmac, hash, hkdfSync, randomBytes } from "node:crypto";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import { EncryptJWT, jwtDecrypt } from "jose";
import type { Page } from "../context.ts";
import { SignInError } from "./refusal.ts";

/** A browser drops a larger cookie without a word. */
const MAX_COOKIE = 3900;

export class Cookie<T> {
  readonly #key: Uint8Array;

  constructor(
    secret: Secret,
    private readonly kind: string,
    readonly seconds: number,
  ) {
    this.#key = secret.keyFor(kind);
  }

  async set(c: Page, data: T): Promise<void> {
    const sealed = await new EncryptJWT({ data })
      .setProtectedHeader({ alg: "dir", enc: "A256GCM" })
      .setAudience(addressOf(c))
      .setExpirationTime(`${this.seconds}s`)
      .encrypt(this.#key);
    if (sealed.length > MAX_COOKIE) {
      throw new SignInError(
        "Your roles and attributes do not fit in a cookie. Ask an administrator to send this console only those that it needs.",
      );
    }
    setCookie(c, this.#name(c), sealed, { ...attributes(c), maxAge: this.seconds });
  }

  async get(c: Page): Promise<T | undefined> {
    const sealed = getCookie(c, this.#name(c));
    if (!sealed) return undefined;
    return jwtDecrypt<{ data: T }>(sealed, this.#key, {
      audience: addressOf(c),
      keyManagementAlgorithms: ["dir"],
    }).then(
      ({ payload }) => payload.data,
      () => undefined,
    );
  }

  clear(c: Page): void {
    deleteCookie(c, this.#name(c), attributes(c));
  }

  /** Cookies ignore the port, so two consoles on one host need two names. */
  #name(c: Page): string {
    const prefix = attributes(c).secure ? "__Host-" : "";
    return `${prefix}toolwarden-${this.kind}-${hash("sha256", addressOf(c)).slice(0, 8)}`;
  }
}

export class Secret {
  readonly #bytes: string | Buffer;

  constructor(given?: string) {
    this.#bytes = given ?? randomBytes(32);
  }

  keyFor(purpose: string): Uint8Array {
    return new Uint8Array(hkdfSync("sha256", this.#bytes, "toolwarden console", purpose, 32));
  }

  tokenFor(holder: string): string {
    return createHmac("sha256", this.keyFor("form")).update(holder).digest("base64url");
  }
}

export function addressOf(c: Page): string {
  return c.var.origin + c.var.base;
}

// Lax, so that a link from a chat or from the provider arrives signed in.
function attributes(c: Page): { path: string; httpOnly: true; sameSite: "Lax"; secure: boolean } {
  return { path: "/", httpOnly: true, sameSite: "Lax", secure: c.var.origin.startsWith("https:") };
}
