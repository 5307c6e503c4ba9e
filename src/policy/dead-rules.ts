// Rules that can never change a decision. Each test is certain: what it cannot prove, it lets pass.
import type { ASTNode } from "@marcbachmann/cel-js";
import { canonicalJson } from "../log/json.ts";
import { environment } from "./cel/environment.ts";
import { compile } from "./cel/expression.ts";
import { descendants, sourceOf } from "./cel/syntax.ts";
import type { RuleDocument, ValidDocument } from "./document.ts";
import type { Place } from "./error.ts";
import { ToolIndex, ToolSet } from "./tool-set.ts";

export type Finding = [place: Place, message: string];

/** A rule or a limit. */
interface Entry {
  id: string;
  kind: "allow" | "ask" | "deny" | "limit";
  place: Place;
  order: number;
  patterns: string[];
  tools: ToolSet;
  when?: string;
  approvers?: RuleDocument["approvers"];
}

export function alwaysDenied(document: ValidDocument): Finding[] {
  const entries = entriesOf(document);
  const denials = indexOf(entries.filter(({ kind, when }) => kind === "deny" && !when));
  return entries.flatMap((entry): Finding[] => {
    const by = entry.kind !== "deny" && coverOf(entry, denials);
    if (!by) return [];
    const message = `it never matters, as ${by} denies every call to its tools. Remove one, or give the deny rule a condition`;
    return [[entry.place, message]];
  });
}

/** An ask rule is left out: its approvers, or a condition that cannot be evaluated, still count. */
export function redundant(document: ValidDocument): Finding[] {
  return (["allow", "deny"] as const).flatMap((kind) => {
    const entries = entriesOf(document).filter((entry) => entry.kind === kind);
    const unconditional = indexOf(entries.filter(({ when }) => !when));
    const verb = kind === "allow" ? "allows" : "denies";
    return entries.flatMap((entry): Finding[] => {
      const by = entry.when && coverOf(entry, unconditional);
      if (!by) return [];
      const message = `its condition changes no effect, as ${by} ${verb} its tools with no condition. Remove one, or narrow the other`;
      return [[[...entry.place, "when"], message]];
    });
  });
}

export function duplicates(document: ValidDocument): Finding[] {
  const rules = entriesOf(document).filter(({ kind }) => kind !== "limit");
  const keyOf = ({ kind, when, approvers = {} }: Entry): string =>
    canonicalJson([kind, when?.trim() ?? null, approvers]);
  const alike = new Map<string, ToolIndex<Entry>>();
  for (const rule of rules) {
    const index = alike.get(keyOf(rule)) ?? new ToolIndex<Entry>();
    alike.set(keyOf(rule), index);
    index.add(rule);
  }
  return rules.flatMap((rule): Finding[] => {
    // Of two that cover each other, one must stay.
    const stays = (other: Entry): boolean =>
      other.order < rule.order || !other.patterns.some((pattern) => rule.tools.has(pattern));
    const by = coverOf(rule, alike.get(keyOf(rule)), stays);
    return by ? [[rule.place, `${by} says the same of its tools already. Remove one`]] : [];
  });
}

export function neverTrue(document: ValidDocument): Finding[] {
  return entriesOf(document)
    .filter(({ when }) => when && isAlwaysFalse(environment.parse(when).ast))
    .map(({ place }) => [[...place, "when"], "its condition is false for every call. Mend it"]);
}

function isAlwaysFalse(node: ASTNode): boolean {
  if (node.op === "&&") return node.args.some(isAlwaysFalse);
  if (node.op === "||") return node.args.every(isAlwaysFalse);
  if (descendants(node).some(({ op }) => op === "id" || op === "call")) return false;
  try {
    return compile(sourceOf(node), [], "bool").evaluate({}) === false;
  } catch {
    return false;
  }
}

/** The rules that cover all of its tools, if some do. A glob is covered by one that matches its text. */
function coverOf(
  entry: Entry,
  index: ToolIndex<Entry> | undefined,
  counts: (other: Entry) => boolean = () => true,
): string | undefined {
  const ids = entry.patterns.map(
    (pattern) => index?.about(pattern).find((other) => other !== entry && counts(other))?.id,
  );
  if (ids.includes(undefined)) return undefined;
  return `rule ${[...new Set(ids)].map((id) => JSON.stringify(id)).join(" with ")}`;
}

function indexOf(entries: Entry[]): ToolIndex<Entry> {
  const index = new ToolIndex<Entry>();
  for (const entry of entries) index.add(entry);
  return index;
}

function entriesOf({ rules, limits = [] }: ValidDocument): Entry[] {
  return [
    ...rules.map(({ id, when, approvers, allow, ask, deny = [] }, i) => ({
      ...{ id, when, approvers, place: ["rules", i], patterns: [allow ?? ask ?? deny].flat() },
      kind: (allow ? "allow" : ask ? "ask" : "deny") as Entry["kind"],
    })),
    ...limits.map(({ id, when, tools }, i) => ({
      ...{ id, when, place: ["limits", i], patterns: [tools].flat() },
      kind: "limit" as const,
    })),
  ].map((entry, order) => ({
    ...entry,
    order,
    tools: new ToolSet(entry.patterns, entry.kind === "allow" ? "grants" : "restricts"),
  }));
}
