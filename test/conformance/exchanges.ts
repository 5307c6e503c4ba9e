import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { clientChecks } from "./exchanges/client.ts";
import { identityChecks } from "./exchanges/identity.ts";
import { providerChecks } from "./exchanges/provider.ts";
import type { Exchange } from "./exchanges/recording.ts";

/** Replays traffic recorded from the reference gateway against our client and the test provider. */
export async function exchangeChecks(
  sharedDir: string,
): Promise<{ name: string; error?: string }[]> {
  const file = join(sharedDir, "asap", "exchanges.json");
  const exchanges: Exchange[] = JSON.parse(await readFile(file, "utf8"));
  return [
    ...(await clientChecks(exchanges)),
    ...(await identityChecks(exchanges)),
    ...(await providerChecks(exchanges)),
  ];
}
