import type { Terms } from "../gate/approvals/terms.ts";
import type { ToolNotes } from "../gate/guard.ts";
import { compileJsonSchema, type JsonSchema } from "../gate/schema.ts";
import { markedFields, Secrets } from "../gate/secrets.ts";
import { ruleName } from "../gate/tool-name.ts";
import { canonicalJson, digest } from "../log/json.ts";
import type { Expression } from "./cel/expression.ts";
import { APPROVER_VARIABLES, Conditions } from "./condition.ts";
import { parseDocument, type RuleDocument, type ValidDocument } from "./document.ts";
import { type Origin, type Place, Problems } from "./error.ts";
import { PolicyLimit } from "./limit.ts";
import { Memory } from "./session/memory.ts";
import { ToolIndex, ToolSet } from "./tool-set.ts";

interface BaseRule {
  id: string;
  tools: ToolSet;
  when?: Expression;
  reason?: string;
}

export interface AskRule extends BaseRule {
  effect: "ask";
  terms: Terms;
}

export type Rule = AskRule | (BaseRule & { effect: "allow" | "deny" });

/** The rules for one tool. */
export interface ToolRules {
  /** The tool's name as rules spell it. */
  name: string;
  allow: Rule[];
  deny: Rule[];
  ask: AskRule[];
  limits: PolicyLimit[];
  readsSession: boolean;
  /** What a call leaves in its session, if any rule of the policy reads that. */
  remember?: { labels: readonly string[] };
}

const MAX_INDEXED_TOOLS = 10_000;

/** A policy that is ready to judge calls. Building one throws a `PolicyError` if anything is amiss. */
export class CompiledPolicy {
  readonly document: ValidDocument;
  /** Canonical JSON without the tests, so that they, comments and layout do not change the digest. */
  readonly source: string;
  readonly digest: string;
  readonly rules: Rule[];
  readonly limits: PolicyLimit[];
  readonly memory: Memory;
  readonly #marked = new Set<string>();
  readonly #problems: Problems;
  readonly #conditions: Conditions;
  readonly #schemas = new Map<string, JsonSchema>();
  readonly #rules = new ToolIndex<Rule>();
  readonly #limits = new ToolIndex<PolicyLimit>();
  readonly #index = new Map<string, ToolRules>();

  constructor(document: unknown, origin?: Origin) {
    this.#problems = new Problems(document, origin);
    this.document = parseDocument(document, this.#problems);
    this.#conditions = new Conditions(this.#problems, this.document);
    this.memory = new Memory(this.document, this.#conditions);

    const ids = new Set<string>();
    for (const section of ["rules", "limits"] as const) {
      for (const [i, { id }] of (this.document[section] ?? []).entries()) {
        if (ids.has(id)) this.#problems.add([section, i, "id"], "this id is already taken");
        ids.add(id);
      }
    }
    this.rules = this.document.rules.map((rule, i) => this.#compileRule(rule, ["rules", i]));
    this.limits = (this.document.limits ?? []).map(
      (limit, i) => new PolicyLimit(limit, ["limits", i], this.#conditions),
    );
    for (const rule of this.rules) this.#rules.add(rule);
    for (const limit of this.limits) this.#limits.add(limit);
    for (const [tool, schema] of Object.entries(this.document.tools ?? {}))
      this.#declare(tool, schema);
    this.#problems.raise();
    this.source = canonicalJson({ ...this.document, tests: undefined });
    this.digest = digest(this.source);
  }

  rulesFor(tool: string): ToolRules {
    let found = this.#index.get(tool);
    if (!found) {
      const name = ruleName(tool);
      const limits = this.#limits.about(name);
      const readsSession = limits.some((limit) => limit.readsSession);
      found = { name, allow: [], deny: [], ask: [], limits, readsSession };
      if (this.#conditions.readsSession)
        found.remember = Object.freeze({ labels: Object.freeze(this.memory.labelsFor(name)) });
      for (const rule of this.#rules.about(name)) {
        if (rule.when?.readsSession) found.readsSession = true;
        if (rule.effect === "ask") found.ask.push(rule);
        else found[rule.effect].push(rule);
      }
      // A request is bound to its terms, so moving a rule must not reorder them.
      found.ask.sort((a, b) => (a.id < b.id ? -1 : 1));
      if (this.#index.size < MAX_INDEXED_TOOLS) this.#index.set(tool, found);
    }
    return found;
  }

  /** Throws if a rule does not fit the tool's schema. */
  bind(tool: string, schema: JsonSchema | undefined): ToolNotes {
    const name = ruleName(tool);
    if (schema) this.#fit(name, schema);
    this.#problems.raise();
    return { schema: this.#schemas.get(name), secrets: this.document.secrets };
  }

  /** The fields that the policy, or any schema that it has seen, marks as secret. */
  secrets(): Secrets {
    return new Secrets([...(this.document.secrets ?? []), ...this.#marked]);
  }

  #compileRule(document: RuleDocument, place: Place): Rule {
    const { id, allow, ask, deny, reason, approvers } = document;
    const tools = new ToolSet(allow ?? ask ?? deny ?? [], allow ? "grants" : "restricts");
    const when = document.when
      ? this.#conditions.add(document.when, [...place, "when"], tools, "bool")
      : undefined;
    if (!ask) return { id, effect: allow ? "allow" : "deny", tools, when, reason };

    const terms: Terms = { ...structuredClone(approvers), rule: id, ...(reason && { reason }) };
    if (approvers?.when) {
      const at = [...place, "approvers", "when"];
      terms.when = this.#conditions.add(
        approvers.when,
        at,
        tools,
        "bool",
        APPROVER_VARIABLES,
      ).source;
    }
    // Every verdict shares these terms, so neither the document's owner nor a caller may change them.
    Object.freeze(terms.roles);
    return { id, effect: "ask", tools, when, reason, terms: Object.freeze(terms) };
  }

  #declare(tool: string, schema: JsonSchema): void {
    const name = ruleName(tool);
    try {
      if (this.#schemas.has(name)) throw new Error("another spelling of its name has one already");
      compileJsonSchema(schema, { strict: true });
    } catch (error) {
      this.#problems.add(
        ["tools", tool],
        `the schema of "${tool}" is unusable: ${(error as Error).message}`,
      );
      return;
    }
    this.#schemas.set(name, schema);
    this.#fit(name, schema);
  }

  #fit(name: string, schema: JsonSchema): void {
    this.#conditions.fit(name, schema);
    if (this.#conditions.readsSession)
      for (const field of markedFields(schema)) this.#marked.add(field);
  }
}
