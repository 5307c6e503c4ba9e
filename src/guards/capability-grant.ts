import { listCapabilities } from "../asap/capabilities.ts";
import {
  type AsapExecuteClient,
  boundsOf,
  checkedBound,
  connectionOf,
  providerUrl,
} from "../asap/client.ts";
import { FatalError } from "../asap/errors.ts";
import { type Grant, holds } from "../asap/grants.ts";
import type { AgentIdentity } from "../asap/identity.ts";
import { LookUp } from "../asap/look-up.ts";
import type { RequestCapability } from "../asap/reply.ts";
import { CapabilityNotGrantedError, findToolwardenError } from "../gate/errors.ts";
import type { Guard } from "../gate/guard.ts";
import { assertKnownKeys } from "../gate/known-keys.ts";
import { allow, deny } from "../gate/verdict.ts";
import { isRecord } from "../log/json.ts";

export interface CapabilityGrantOptions {
  /** What `CapabilityNotGrantedError.requestCapability()` runs, unless the tools have their own. */
  readonly requestCapability?: RequestCapability;
  /** How long a grant is believed without asking again. 30 000 by default. */
  readonly maxAgeMs?: number;
}

type Holder = AgentIdentity | AsapExecuteClient;

export const GRANT_GUARD = "capabilityGrant";

const PAGE_SIZE = 1000;
const MAX_PAGES = 10;

/** Denies an ASAP call whose agent holds no live grant for it. Takes one client for each provider. */
export function capabilityGrant(
  clients: Holder | readonly Holder[],
  options: CapabilityGrantOptions = {},
): Guard {
  assertKnownKeys("capabilityGrant()", options, ["requestCapability", "maxAgeMs"]);
  const { requestCapability, maxAgeMs = 30_000 } = options;
  checkedBound("maxAgeMs", maxAgeMs, 0);
  if (requestCapability !== undefined && typeof requestCapability !== "function") {
    throw new TypeError("requestCapability must be a function");
  }
  const lookUps = lookUpsFor([clients].flat(), maxAgeMs);
  const lookUpAt = (provider?: string) =>
    provider === undefined ? undefined : lookUps.get(providerUrl(provider).href);

  return {
    name: GRANT_GUARD,
    mayAsk: () => false,

    async check({ provider, capability }) {
      if (capability === undefined) return allow();
      const grants = lookUpAt(provider);
      if (!grants) return deny("capabilityGrant() was given no client for this call's provider");

      // Only news from after the call began may deny it: an escalation may just have ended.
      const isHeld = (held: readonly Grant[]): boolean => holds(held, capability);
      if (isHeld(await grants.get(isHeld))) return allow();
      const error = new CapabilityNotGrantedError(capability, requestCapability);
      return { ...deny(error.message), error };
    },

    settle({ provider }, { error }) {
      if (findToolwardenError(error)?.code === "CAPABILITY_NOT_GRANTED")
        lookUpAt(provider)?.forget();
    },
  };
}

function lookUpsFor(clients: Holder[], maxAgeMs: number): Map<string, LookUp<readonly Grant[]>> {
  if (clients.length === 0 || !clients.every((client) => isRecord(client) && client.agentJwt)) {
    throw new TypeError(
      "capabilityGrant() takes an agent identity, a client with agentJwt, or a list of them",
    );
  }
  const lookUps = new Map<string, LookUp<readonly Grant[]>>();
  for (const client of clients) {
    boundsOf(client);
    const { href } = providerUrl(client.provider);
    if (lookUps.has(href)) {
      throw new TypeError(`capabilityGrant() got two clients for ${href}. Give each its own gate`);
    }
    lookUps.set(href, new LookUp(() => grantsOf(client), maxAgeMs));
  }
  return lookUps;
}

/** Only the status, which takes the host's key, says when a grant expires. */
async function grantsOf(client: Holder): Promise<readonly Grant[]> {
  if ("status" in client) return (await client.status()).grants;
  const grants: Grant[] = [];
  let cursor: number | undefined;
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const request = { ...connectionOf(client), limit: PAGE_SIZE, cursor };
    const page = await listCapabilities(client.provider, request);
    for (const { name, grant_status } of page.capabilities) {
      if (grant_status === undefined) {
        const message = "The provider listed no grants, so it did not accept agentJwt. Check it";
        throw new FatalError({ taxonomyCode: "UNAUTHENTICATED", message });
      }
      if (grant_status) grants.push({ capability: name, status: grant_status });
    }
    cursor = page.next_cursor;
    if (cursor === undefined) return grants;
  }
  const message = `The provider lists over ${MAX_PAGES} pages of capabilities. Use an agent identity`;
  throw new FatalError({ taxonomyCode: "BAD_REPLY", message });
}
