/**
 * The one name by which rules know a tool. Frameworks respell names on the way to the model, so
 * `pay-out`, `pay_out`, `pay.out` and `urn:asap:cap:pay.out` must not escape each other's rules.
 */
export function ruleName(tool: string): string {
  return respell(tool.replace(/^urn:asap:cap:/i, "")).replace(/(?<=^|:)_|_$/g, "");
}

/** Respells a part of a name. It keeps a glob's `*`, and the colon that marks a handoff. */
export function respell(part: string): string {
  const prefix = part.startsWith("handoff:") ? "handoff:" : "";
  return prefix + part.slice(prefix.length).replace(/[^\p{L}\p{N}*]+/gu, "_");
}
