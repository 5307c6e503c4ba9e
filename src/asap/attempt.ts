import { isToolwardenError } from "../gate/errors.ts";
import type { AgentJwt, RequestOptions } from "./client.ts";
import { FatalError } from "./errors.ts";
import { asAmount, asObject } from "./json.ts";

export interface Reply {
  readonly status: number;
  /** Parsed JSON; the text if it is not JSON; null if it is empty. */
  readonly body: unknown;
  readonly retryAfterMs?: number;
}

// A shorter token could match ordinary text in a reply.
const SHORTEST_MASKED_TOKEN = 16;

/** One HTTP request, from its token to its last byte. Whoever makes one must close it. */
export class Attempt {
  readonly #controller = new AbortController();
  readonly #abort = (): void => this.#controller.abort(this.#options.signal?.reason);
  readonly #url: URL;
  readonly #options: RequestOptions;
  #token?: string;
  #mayHaveRun = false;
  #body?: ReadableStreamDefaultReader<Uint8Array>;

  constructor(url: URL, options: RequestOptions) {
    options.signal?.throwIfAborted();
    this.#url = url;
    this.#options = options;
    options.signal?.addEventListener("abort", this.#abort);
  }

  /** Gives `work` a time limit. It is raced: a host's token function or fetch may ignore signals. */
  async within<T>(ms: number, overdue: string, work: () => Promise<T>): Promise<T> {
    const { signal } = this.#controller;
    signal.throwIfAborted();
    const timer = setTimeout(() => this.#controller.abort(this.failure("TIMED_OUT", overdue)), ms);
    let stop = (): void => {};
    try {
      return await new Promise<T>((resolve, reject) => {
        stop = () => reject(signal.reason);
        signal.addEventListener("abort", stop);
        work().then(resolve, reject);
      });
    } finally {
      clearTimeout(timer);
      signal.removeEventListener("abort", stop);
    }
  }

  /** Signs, sends, and waits for the reply's headers. Without `json` the request is a GET. */
  async start(json: string | undefined, headers?: Record<string, string>): Promise<Response> {
    const { signal } = this.#controller;
    const { agentJwt, fetch: request = fetch } = this.#options;
    if (agentJwt !== undefined) this.#token = await tokenFrom(agentJwt);
    signal.throwIfAborted();
    this.#mayHaveRun = json !== undefined;
    const response = await request(this.#url, {
      method: json === undefined ? "GET" : "POST",
      headers: {
        accept: "application/json",
        ...headers,
        ...(json !== undefined && { "content-type": "application/json" }),
        ...(this.#token !== undefined && { authorization: `Bearer ${this.#token}` }),
      },
      body: json,
      redirect: "manual",
      signal,
    }).catch(this.#broken);
    this.#body = response.body?.getReader();

    const { status } = response;
    if (response.redirected || (status >= 300 && status < 400)) {
      const what = "was redirected. Give the provider's final URL";
      throw this.failure("REDIRECT_REFUSED", what, status);
    }
    return response;
  }

  /** The body's next bytes, or undefined at its end. */
  async read(): Promise<Uint8Array | undefined> {
    return (await this.#body?.read().catch(this.#broken))?.value;
  }

  /** Reads the whole body, and gives up as soon as it outgrows `maxBytes`. */
  async reply({ status, headers }: Response, maxBytes: number): Promise<Reply> {
    const chunks: Uint8Array[] = [];
    let size = 0;
    for (let chunk = await this.read(); chunk; chunk = await this.read()) {
      size += chunk.byteLength;
      if (size > maxBytes) {
        const what = `got a reply of over ${maxBytes} bytes (maxReplyBytes)`;
        throw this.failure("REPLY_TOO_LARGE", what, status);
      }
      chunks.push(chunk);
    }
    const body = this.parse(new TextDecoder().decode(Buffer.concat(chunks)));
    return { status, body, retryAfterMs: retryHint(headers, body) };
  }

  parse(text: string): unknown {
    // An echoed token must not travel on into an error, a log or the model's context.
    const token = this.#token ?? "";
    const masked = token.length < SHORTEST_MASKED_TOKEN ? text : text.replaceAll(token, "[token]");
    try {
      return JSON.parse(masked);
    } catch {
      return masked === "" ? null : masked;
    }
  }

  /** `what` completes "The request to ...". */
  failure(taxonomyCode: string, what: string, status?: number, more?: object): FatalError {
    const fate = this.#mayHaveRun ? MAY_HAVE_RUN : "";
    const message = `The request to ${this.#url.origin} ${what}${fate}`;
    return new FatalError({ taxonomyCode, message, status, ...more });
  }

  /** Drops the connection, unless its reply was read to the end. */
  close(): void {
    this.#options.signal?.removeEventListener("abort", this.#abort);
    this.#body?.cancel().catch(() => {}); // It rejects if the body has failed already.
    this.#controller.abort();
  }

  readonly #broken = (cause: unknown): never => {
    throw this.failure("CONNECTION_FAILED", "lost or found no connection", undefined, { cause });
  };
}

export const MAY_HAVE_RUN = ". It may have run: check before you repeat it";

export async function tokenFrom(source: AgentJwt): Promise<string> {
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

/** `Retry-After` holds seconds or a date. The gateway repeats the seconds in the body. */
function retryHint(headers: Headers, body: unknown): number | undefined {
  const header = headers.get("retry-after") ?? "";
  if (/^\d+(\.\d+)?$/.test(header)) return Number(header) * 1000;
  const date = Date.parse(header);
  if (!Number.isNaN(date)) return Math.max(0, date - Date.now());
  const seconds = asAmount(asObject(asObject(asObject(body).error).data).retry_after);
  return seconds === undefined ? undefined : seconds * 1000;
}
