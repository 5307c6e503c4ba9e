// A token stays out of `Call`, so that nothing that records or reports a call can leak it.
import type { Guard } from "./guard.ts";

/** How an adapter gets the token that a call will send. */
export interface Credential {
  /** The URL of the provider that its tokens are meant for. */
  scope: string;
  issue(): string | Promise<string>;
}

export interface Token {
  readonly value: string;
  /** The URL of the provider that it is meant for. */
  readonly scope: string;
}

/** The token of one attempt to send. It is issued when first needed, and then stays the same. */
export class HeldToken {
  /** The guards that looked at it. They must see every later token of the call too. */
  readonly readers = new Set<Guard>();
  #issued?: Promise<Token>;
  #value?: string;

  constructor(readonly credential: Credential) {}

  get(reader?: Guard): Promise<Token> {
    if (reader) this.readers.add(reader);
    this.#issued ??= this.#issue();
    return this.#issued;
  }

  /** A guard may quote the token in its reason. */
  scrub(text: string): string {
    return this.#value ? text.replaceAll(this.#value, "[token]") : text;
  }

  async #issue(): Promise<Token> {
    this.#value = await this.credential.issue();
    return Object.freeze({ value: this.#value, scope: this.credential.scope });
  }
}
