/** A token, or a function that signs a fresh one. A provider accepts each token only once. */
export type AgentJwt = string | (() => string | Promise<string>);

/** How to talk to a provider. */
export interface Connection {
  readonly agentJwt?: AgentJwt;
  readonly fetch?: typeof fetch;
  /** For one attempt, from signing the token to the reply's last byte. 30 000 by default. */
  readonly timeoutMs?: number;
  /** The most to wait, in all, on a provider's rate limit. 10 000 by default; 0 never retries. */
  readonly maxRetryWaitMs?: number;
  /** 10 MiB by default, counted after decompression. */
  readonly maxReplyBytes?: number;
}

export interface RequestOptions extends Connection {
  readonly signal?: AbortSignal;
}

export const CONNECTION_OPTIONS = [
  "agentJwt",
  "fetch",
  "timeoutMs",
  "maxRetryWaitMs",
  "maxReplyBytes",
] as const satisfies (keyof Connection)[];

/** A provider, and the ids of the capabilities to use there. */
export interface AsapExecuteClient extends Connection {
  readonly provider: URL | string;
  readonly capabilities: readonly string[];
}

/** The one spelling of a provider's URL: a directory, so that routes resolve beneath it. */
export function providerUrl(provider: URL | string): URL {
  // The URL is never quoted: it may hold a password.
  const url = URL.canParse(String(provider)) ? new URL(provider) : undefined;
  if (url?.protocol !== "https:" && url?.protocol !== "http:") {
    throw new TypeError('The provider must be an http or https URL, such as "https://pay.example"');
  }
  if (url.username || url.password) {
    throw new TypeError("The provider's URL must not hold credentials. Use agentJwt");
  }
  if (url.search || url.hash) {
    throw new TypeError("The provider's URL must not have a query or a fragment. Remove it");
  }
  let path = url.pathname;
  while (path.endsWith("/")) path = path.slice(0, -1);
  return new URL(`${url.origin}${path}/`);
}

// Node runs a longer timer at once.
const MAX_TIMER_MS = 2 ** 31 - 1;

export type Bounds = Required<Pick<Connection, "timeoutMs" | "maxRetryWaitMs" | "maxReplyBytes">>;

export function boundsOf({ timeoutMs, maxRetryWaitMs, maxReplyBytes }: Connection): Bounds {
  return {
    timeoutMs: checkedBound("timeoutMs", timeoutMs ?? 30_000),
    maxRetryWaitMs: checkedBound("maxRetryWaitMs", maxRetryWaitMs ?? 10_000, 0),
    maxReplyBytes: checkedBound("maxReplyBytes", maxReplyBytes ?? 10 * 1024 * 1024),
  };
}

export function checkedBound(name: string, value: number, least = 1): number {
  if (Number.isInteger(value) && value >= least && value <= MAX_TIMER_MS) return value;
  throw new TypeError(`${name} must be a whole number from ${least} to ${MAX_TIMER_MS}`);
}

/** Read by name: spreading would miss a token kept on a getter or a non-enumerable property. */
export function connectionOf(client: Connection): Connection {
  const { agentJwt, fetch, timeoutMs, maxRetryWaitMs, maxReplyBytes } = client;
  return { agentJwt, fetch, timeoutMs, maxRetryWaitMs, maxReplyBytes };
}
