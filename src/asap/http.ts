import { setTimeout as sleep } from "node:timers/promises";
import type { Credential } from "../gate/credential.ts";
import { Attempt, type Reply, tokenFrom } from "./attempt.ts";
import { type AgentJwt, boundsOf, type RequestOptions } from "./client.ts";

export type { Reply };

export interface Request {
  readonly url: URL;
  /** Sent as JSON in a POST. Without it the request is a GET. */
  readonly body?: unknown;
  /** With names in lower case. */
  readonly headers?: Record<string, string>;
}

/** Sends a request and reads its reply. */
export function send(request: Request, options: RequestOptions): Promise<Reply> {
  return exchange<never>(request, options, () => undefined);
}

/**
 * Sends a request. If `take` makes something of the response, that is returned and the attempt is
 * the caller's to close. Any other response is read whole.
 *
 * Only a 429 is retried, because only the rate limiter is sure to answer before anything runs. A
 * handler can raise every "recoverable" error halfway through its work, the 503 for a full thread
 * pool included, and a provider does not deduplicate.
 */
export async function exchange<Taken>(
  request: Request,
  options: RequestOptions,
  take: (response: Response, attempt: Attempt) => Taken | undefined,
): Promise<Reply | Taken> {
  const { timeoutMs, maxReplyBytes, maxRetryWaitMs } = boundsOf(options);
  const overdue = `took over ${timeoutMs} ms (timeoutMs)`;
  const json = request.body === undefined ? undefined : JSON.stringify(request.body);
  for (let retries = 0, waited = 0; ; retries++) {
    const attempt = new Attempt(request.url, options);
    const outcome = await attempt
      .within(timeoutMs, overdue, async () => {
        const response = await attempt.start(json, request.headers);
        const taken = take(response, attempt);
        return taken ? { taken } : { reply: await attempt.reply(response, maxReplyBytes) };
      })
      .catch((error) => {
        attempt.close();
        throw error;
      });
    if (!outcome.reply) return outcome.taken;
    attempt.close();

    const { reply } = outcome;
    if (reply.status !== 429) return reply;
    // The growing floor keeps `Retry-After: 0` from becoming a busy loop.
    const wait = Math.max(reply.retryAfterMs ?? 1000, 50 * 2 ** retries);
    waited += wait;
    if (waited > maxRetryWaitMs) return reply;
    await sleep(wait, undefined, { signal: options.signal }).catch(() => {
      throw options.signal?.reason;
    });
  }
}

/** What the gate needs to show guards the very token that will be sent. */
export function credentialOf(source: AgentJwt | undefined, scope: URL): Credential | undefined {
  return source === undefined ? undefined : { scope: scope.href, issue: () => tokenFrom(source) };
}
