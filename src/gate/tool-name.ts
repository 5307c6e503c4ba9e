const HANDOFF = "handoff:";

/**
 * The one name by which rules know a tool. Frameworks respell names on the way to the model, so
 * `pay-out`, `pay_out`, `pay.out` and `urn:asap:cap:pay.out` must not escape each other's rules.
 */
export function ruleName(tool: string): string {
  if (tool.startsWith(HANDOFF)) return HANDOFF + ruleName(tool.slice(HANDOFF.length));
  return respell(tool.replace(/^urn:asap:cap:/i, "")).replace(/^_|_$/g, "");
}

/** Respells a part of a name. A glob's `*` is kept. */
export function respell(part: string): string {
  return part.replace(/[^\p{L}\p{N}*]+/gu, "_");
}
