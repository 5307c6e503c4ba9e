// What is legal in a policy, but unlikely to be meant.
import { parse } from "./cel/expression.ts";
import { descendants, stringOf } from "./cel/syntax.ts";
import { alwaysDenied, duplicates, type Finding, neverTrue, redundant } from "./dead-rules.ts";
import type { ValidDocument } from "./document.ts";
import { locate, type Origin, type Place, type Problem } from "./error.ts";
import { spellOut } from "./names.ts";
import { type Purpose, ToolSet } from "./tool-set.ts";

export interface Warning extends Problem {
  code: keyof typeof CHECKS;
}

const CHECKS = {
  ASK_WITHOUT_ALLOW: (document) => {
    const find = unreachable(document, "restricts", "an ask rule grants nothing");
    return document.rules.flatMap(({ ask = [] }, i) => find(ask, ["rules", i, "ask"]));
  },
  // With no condition, it may be meant to outlast a later allow rule.
  DENY_WITHOUT_ALLOW: (document) => {
    const find = unreachable(document, "restricts", "it is denied whatever the condition says");
    return document.rules.flatMap(({ deny = [], when }, i) =>
      when ? find(deny, ["rules", i, "deny"]) : [],
    );
  },
  LIMIT_WITHOUT_ALLOW: (document) => {
    const find = unreachable(document, "restricts", "a limit grants nothing");
    return (document.limits ?? []).flatMap(({ tools }, i) => find(tools, ["limits", i, "tools"]));
  },
  SESSION_WITHOUT_ALLOW: (document) => {
    const { labels = {}, trust = [] } = document;
    const label = unreachable(document, "restricts", "it never leaves its label");
    const from = unreachable(document, "grants", "it never vouches for a value");
    const methods = new Map([
      ["count", unreachable(document, "restricts", "session.count() never counts it")],
      ["succeeded", unreachable(document, "grants", "session.succeeded() never sees it")],
    ]);
    return [
      ...Object.entries(labels).flatMap(([name, tools]) => label(tools, ["labels", name])),
      ...trust.flatMap((entry, i) => from(entry.from, ["trust", i, "from"])),
      ...conditionsOf(document).flatMap(([source, place]) =>
        sessionCalls(spellOut(source, document, false)).flatMap(
          ([name, tools]) => methods.get(name)?.(tools, place) ?? [],
        ),
      ),
    ];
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

/** Each name counts by itself: a misspelt one in a list leaves its tool unrestricted. */
function unreachable(
  { rules }: ValidDocument,
  purpose: Purpose,
  why: string,
): (patterns: string | string[], place: Place) => Finding[] {
  const allowed = new ToolSet(
    rules.flatMap(({ allow = [] }) => allow),
    purpose,
  );
  return (patterns, place) =>
    [patterns].flat().flatMap((pattern, i): Finding[] => {
      if (allowed.overlaps(new ToolSet(pattern, purpose))) return [];
      const message = `no allow rule matches ${JSON.stringify(pattern)}, and ${why}. Check the spelling, or add an allow rule`;
      return [[[...place, i], message]];
    });
}

/** All the CEL that may read the session. */
function conditionsOf({ rules, limits = [] }: ValidDocument): [source: string, place: Place][] {
  const at = (cel: unknown, ...place: Place): [string, Place][] =>
    [cel].flat().flatMap((source) => (typeof source === "string" ? [[source, place]] : []));
  return [
    ...rules.flatMap(({ when }, i) => at(when, "rules", i, "when")),
    ...limits.flatMap((limit, i) =>
      (["when", "sum", "max", "per"] as const).flatMap((key) => at(limit[key], "limits", i, key)),
    ),
  ];
}

/** Each `session.name(...)`, with the text that it is given. */
function sessionCalls(source: string): [name: string, texts: string[]][] {
  return descendants(parse(source)).flatMap((node): [string, string[]][] => {
    if (node.op !== "rcall") return [];
    const [name, receiver, params] = node.args;
    if (receiver.op !== "id" || receiver.args !== "session") return [];
    return [[name, params.flatMap(descendants).flatMap((part) => stringOf(part) ?? [])]];
  });
}
