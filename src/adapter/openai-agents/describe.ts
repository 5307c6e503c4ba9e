import { type CapabilityDescription, describeCapability } from "../../asap/capabilities.ts";
import { type AsapExecuteClient, connectionOf } from "../../asap/client.ts";
import type { AsapToolsForOpenAIAgentsOptions } from "./options.ts";

// A stock gateway allows 5 requests a second and 30 a minute, executes included.
const BATCH = 5;
const MAX_RETRY_WAIT_MS = 70_000;
const CACHE_MS = 300_000;

interface Cached {
  readonly description: CapabilityDescription;
  readonly expires: number;
}

// By client, since what a provider describes may depend on who asks.
const caches = new WeakMap<AsapExecuteClient, Map<string, Cached>>();

/** Describes capabilities a batch at a time, so that a rate limit holds back all the rest. */
export async function describeAll(
  client: AsapExecuteClient,
  provider: URL,
  ids: readonly string[],
  options: AsapToolsForOpenAIAgentsOptions,
): Promise<Map<string, CapabilityDescription>> {
  const cache = caches.get(client) ?? new Map<string, Cached>();
  caches.set(client, cache);
  const descriptions = new Map<string, CapabilityDescription>();
  const stop = new AbortController();
  const signal = options.signal ? AbortSignal.any([options.signal, stop.signal]) : stop.signal;
  const maxRetryWaitMs = client.maxRetryWaitMs ?? MAX_RETRY_WAIT_MS;

  async function describe(id: string): Promise<void> {
    const key = `${provider.href} ${id}`;
    let cached = cache.get(key);
    try {
      if (!cached || cached.expires <= Date.now()) {
        const request = { ...connectionOf(client), maxRetryWaitMs, signal };
        const description = await describeCapability(provider, id, request);
        cached = { description, expires: Date.now() + CACHE_MS };
        cache.set(key, cached);
      }
      descriptions.set(id, cached.description);
    } catch (error) {
      signal.throwIfAborted();
      options.onDescribeError?.(id, error);
      if (options.allowPermissiveDescribeFallback !== true) throw error;
    }
  }

  try {
    for (let start = 0; start < ids.length; start += BATCH) {
      await Promise.all(ids.slice(start, start + BATCH).map(describe));
    }
  } finally {
    stop.abort(); // After one failure, the rest of its batch must not keep waiting and retrying.
  }
  return descriptions;
}
