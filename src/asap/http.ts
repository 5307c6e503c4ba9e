import { setTimeout as sleep } from "node:timers/promises";
import type { Credential } from "../gate/credential.ts";
import { isToolwardenError } from "../gate/errors.ts";
import { type AgentJwt, type Bounds, boundsOf, type RequestOptions } from "./client.ts";
import { FatalError } from "./errors.ts";
import { asAmount, asObject } from "./json.ts";

export interface Request {
  readonly url: URL;
  /** Sent as JSON in a POST. Without it the request is a GET. */
  readonly body?: unknown;
}

export interface Reply {
  readonly status: number;
  /** Parsed JSON; the text if it is not JSON; null if it is empty. */
  readonly body: unknown;
  readonly retryAfterMs?: number;
}

// A shorter token could match ordinary text in a reply.
const SHORTEST_MASKED_TOKEN = 16;

/**
 * Sends a request and reads its reply. Only a 429 is retried: after any other failure the provider
 * may have acted, and it does not deduplicate.
 */
export async function send(request: Request, options: RequestOptions): Promise<Reply> {
  const bounds = boundsOf(options);
  const json = request.body === undefined ? undefined : JSON.stringify(request.body);
  for (let retries = 0, waited = 0; ; retries++) {
    const reply = await attempt(request.url, json, options, bounds);
    if (reply.status !== 429) return reply;
    // The growing floor keeps `Retry-After: 0` from becoming a busy loop.
    const wait = Math.max(reply.retryAfterMs ?? 1000, 50 * 2 ** retries);
    waited += wait;
    if (waited > bounds.maxRetryWaitMs) return reply;
    await sleep(wait, undefined, { signal: options.signal }).catch(() => {
      throw options.signal?.reason;
    });
  }
}

async function attempt(
  url: URL,
  json: string | undefined,
  options: RequestOptions,
  bounds: Bounds,
): Promise<Reply> {
  options.signal?.throwIfAborted();
  let fate = "";
  const fail = (taxonomyCode: string, what: string, more?: object): FatalError =>
    new FatalError({
      taxonomyCode,
      message: `The request to ${url.origin} ${what}${fate}`,
      ...more,
    });

  const controller = new AbortController();
  const { signal } = controller;
  const abort = (): void => controller.abort(options.signal?.reason);
  options.signal?.addEventListener("abort", abort);
  const timer = setTimeout(
    () => controller.abort(fail("TIMED_OUT", `took over ${bounds.timeoutMs} ms (timeoutMs)`)),
    bounds.timeoutMs,
  );

  async function exchange(): Promise<Reply> {
    const token = options.agentJwt === undefined ? undefined : await tokenFrom(options.agentJwt);
    signal.throwIfAborted();
    if (json !== undefined) fate = ". It may have run: check before you repeat it";
    const broken = (cause: unknown): never => {
      throw fail("CONNECTION_FAILED", "lost or found no connection", { cause });
    };
    const response = await (options.fetch ?? fetch)(url, {
      method: json === undefined ? "GET" : "POST",
      headers: {
        accept: "application/json",
        ...(json !== undefined && { "content-type": "application/json" }),
        ...(token !== undefined && { authorization: `Bearer ${token}` }),
      },
      body: json,
      redirect: "manual",
      signal,
    }).catch(broken);

    const { status } = response;
    if (response.redirected || (status >= 300 && status < 400)) {
      throw fail("REDIRECT_REFUSED", "was redirected. Give the provider's final URL", { status });
    }
    const text = await readText(response, bounds.maxReplyBytes).catch(broken);
    if (text === undefined) {
      const what = `got a reply of over ${bounds.maxReplyBytes} bytes (maxReplyBytes)`;
      throw fail("REPLY_TOO_LARGE", what, { status });
    }
    // An echoed token must not travel on into an error, a log or the model's context.
    const masked = token !== undefined && token.length >= SHORTEST_MASKED_TOKEN;
    const body = parse(masked ? text.replaceAll(token, "[token]") : text);
    return { status, body, retryAfterMs: retryHint(response.headers, body) };
  }

  try {
    // Raced, because a host's token function or fetch may ignore the signal.
    return await new Promise<Reply>((resolve, reject) => {
      signal.addEventListener("abort", () => reject(signal.reason));
      exchange().then(resolve, reject);
    });
  } catch (error) {
    controller.abort(); // Closes a reply that was left unread.
    throw error;
  } finally {
    clearTimeout(timer);
    options.signal?.removeEventListener("abort", abort);
  }
}

/** What the gate needs to show guards the very token that will be sent. */
export function credentialOf(source: AgentJwt | undefined, scope: URL): Credential | undefined {
  return source === undefined ? undefined : { scope: scope.href, issue: () => tokenFrom(source) };
}

async function tokenFrom(source: AgentJwt): Promise<string> {
  const taxonomyCode = "TOKEN_UNAVAILABLE";
  let token: unknown;
  try {
    token = typeof source === "function" ? await source() : source;
  } catch (cause) {
    // A guard may refuse the fresh token of a retry.
    if (isToolwardenError(cause)) throw cause;
    throw new FatalError({ taxonomyCode, message: "agentJwt threw, so nothing was sent", cause });
  }
  // Checked here because fetch quotes a bad header's value in its own error.
  if (typeof token === "string" && /^[!-~]+$/.test(token)) return token;
  const message = 'agentJwt must give the token alone, with no "Bearer", space or line break';
  throw new FatalError({ taxonomyCode, message });
}

/** Gives up, with undefined, as soon as the reply outgrows `maxBytes`. */
async function readText(response: Response, maxBytes: number): Promise<string | undefined> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.byteLength;
    if (size > maxBytes) return undefined;
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text === "" ? null : text;
  }
}

/** `Retry-After` holds seconds or a date. The gateway repeats the seconds in the body. */
function retryHint(headers: Headers, body: unknown): number | undefined {
  const header = headers.get("retry-after") ?? "";
  if (/^\d+(\.\d+)?$/.test(header)) return Number(header) * 1000;
  const date = Date.parse(header);
  if (!Number.isNaN(date)) return Math.max(0, date - Date.now());
  const seconds = asAmount(asObject(asObject(asObject(body).error).data).retry_after);
  return seconds === undefined ? undefined : seconds * 1000;
}
