// What is legal in a policy, but unlikely to be meant.
import { alwaysDenied, duplicates, type Finding, neverTrue, redundant } from "./dead-rules.ts";
import type { ValidDocument } from "./document.ts";
import { locate, type Origin, type Place, type Problem } from "./error.ts";
import { ToolSet } from "./tool-set.ts";

export interface Warning extends Problem {
  code: keyof typeof CHECKS;
}

const CHECKS = {
  ASK_WITHOUT_ALLOW: (document) => {
    const allowed = allowedBy(document);
    return document.rules.flatMap(({ ask = [] }, i) =>
      unreachable(ask, ["rules", i, "ask"], allowed, "an ask rule grants nothing"),
    );
  },
  LIMIT_WITHOUT_ALLOW: (document) => {
    const allowed = allowedBy(document);
    return (document.limits ?? []).flatMap(({ tools }, i) =>
      unreachable(tools, ["limits", i, "tools"], allowed, "a limit grants nothing"),
    );
  },
  ALWAYS_DENIED: alwaysDenied,
  REDUNDANT_CONDITION: redundant,
  DUPLICATE_RULE: duplicates,
  NEVER_TRUE: neverTrue,
} satisfies Record<string, (document: ValidDocument) => Finding[]>;

export function warningsOf(document: ValidDocument, origin?: Origin): Warning[] {
  return (Object.keys(CHECKS) as Warning["code"][]).flatMap((code) =>
    CHECKS[code](document).map(([place, message]) => ({
      code,
      ...locate(document, origin, place, message),
    })),
  );
}

/** Spelt loosely, as the rules that it is compared with are. */
function allowedBy({ rules }: ValidDocument): ToolSet {
  return new ToolSet(
    rules.flatMap(({ allow = [] }) => allow),
    "restricts",
  );
}

/** Each name counts by itself: a misspelt one in a list leaves its tool unrestricted. */
function unreachable(
  patterns: string | string[],
  place: Place,
  allowed: ToolSet,
  why: string,
): Finding[] {
  return [patterns].flat().flatMap((pattern, i): Finding[] => {
    if (allowed.overlaps(new ToolSet(pattern, "restricts"))) return [];
    const message = `no allow rule matches ${JSON.stringify(pattern)}, and ${why}. Check the spelling, or add an allow rule`;
    return [[[...place, i], message]];
  });
}
