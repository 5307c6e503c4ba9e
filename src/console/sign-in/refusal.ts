// Failed attempts to sign in: what the person is told, and how many a client gets.
import type { Page } from "../context.ts";

/** Its message is for the person who tried. */
export class SignInError extends Error {}

const MAX_FAILURES = 20;
export const WINDOW_SECONDS = 60;
const MAX_CLIENTS = 10_000;

export class Attempts {
  readonly #failures = new Map<string, number>();
  #since = 0;

  constructor(private readonly header?: string) {}

  fail(c: Page): void {
    const client = this.#clientOf(c);
    if (this.#failures.size >= MAX_CLIENTS && !this.#failures.has(client)) return;
    this.#failures.set(client, (this.#failures.get(client) ?? 0) + 1);
  }

  isSpent(c: Page): boolean {
    if (Date.now() - this.#since >= WINDOW_SECONDS * 1000) {
      this.#failures.clear();
      this.#since = Date.now();
    }
    return (this.#failures.get(this.#clientOf(c)) ?? 0) >= MAX_FAILURES;
  }

  #clientOf(c: Page): string {
    // The last entry is the one that the proxy wrote.
    const named = this.header && c.req.header(this.header)?.split(",").at(-1)?.trim();
    const node = c.env as { incoming?: { socket?: { remoteAddress?: string } } } | undefined;
    return (named || node?.incoming?.socket?.remoteAddress || "").slice(0, 64);
  }
}
