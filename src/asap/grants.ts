import type { JsonObject } from "./json.ts";

/** A capability to ask for, with the bounds that the provider should put on its arguments. */
export interface GrantRequest {
  readonly name: string;
  readonly constraints?: JsonObject;
}

export interface Grant {
  readonly capability: string;
  /** "active", "pending" or "denied". An expired grant still reads "active". */
  readonly status: string;
  readonly constraints?: JsonObject;
  readonly reason?: string;
  readonly expires_at?: string;
}

export function holds(grants: readonly Grant[], capability: string): boolean {
  return grants.some(
    (grant) =>
      grant.capability === capability &&
      grant.status === "active" &&
      (grant.expires_at === undefined || Date.parse(grant.expires_at) > Date.now()),
  );
}
