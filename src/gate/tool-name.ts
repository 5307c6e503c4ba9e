const HANDOFF = "handoff:";

/**
 * The one name by which rules know a tool. Frameworks respell names on the way to the model, so
 * `pay-out`, `pay_out`, `pay.out` and `urn:asap:cap:pay.out` must not escape each other's rules.
 * It keeps a glob's `*`, and the colon that marks a handoff.
 */
export function ruleName(tool: string): string {
  if (tool.startsWith(HANDOFF)) return HANDOFF + respell(tool.slice(HANDOFF.length));
  return respell(tool.replace(/^urn:asap:cap:/i, ""));
}

/** For whatever restricts: it also catches `Pay__Out`, which a rule that grants must not. */
export function looseName(tool: string): string {
  return ruleName(tool.normalize("NFKC"))
    .toLowerCase()
    .replace(/_+/g, "_")
    .replace(/(?<=^|:)_|_$/g, "");
}

function respell(name: string): string {
  return name.replace(/[^\p{L}\p{N}*]/gu, "_");
}
