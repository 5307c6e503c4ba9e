import { providerUrl } from "./client.ts";

/**
 * Whether two URLs name one provider, so that a token for one may go to the other. Origin and path
 * must both match; a trailing slash makes no difference. Throws for a URL that is no provider's.
 */
export function sameProviderOrigin(a: URL | string, b: URL | string): boolean {
  return providerUrl(a).href === providerUrl(b).href;
}
