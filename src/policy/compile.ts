import type { ToolNotes } from "../gate/guard.ts";
import { compileJsonSchema, type JsonSchema } from "../gate/schema.ts";
import { ruleName } from "../gate/tool-name.ts";
import { canonicalJson, digest } from "../log/json.ts";
import type { Expression } from "./cel/expression.ts";
import { Conditions } from "./condition.ts";
import { parseDocument, type RuleDocument, type ValidDocument } from "./document.ts";
import { type Origin, Problems } from "./error.ts";
import { ToolIndex, ToolSet } from "./tool-set.ts";

export interface Rule {
  id: string;
  effect: "allow" | "deny";
  tools: ToolSet;
  when?: Expression;
  reason?: string;
}

/** The rules for one tool. */
export interface ToolRules {
  /** The tool's name as rules spell it. */
  name: string;
  allow: Rule[];
  deny: Rule[];
}

const MAX_INDEXED_TOOLS = 10_000;

/** A policy that is ready to judge calls. Building one throws a `PolicyError` if anything is amiss. */
export class CompiledPolicy {
  readonly document: ValidDocument;
  /** Of the document's canonical JSON, so comments and layout do not change it. */
  readonly digest: string;
  readonly rules: Rule[];
  readonly #problems: Problems;
  readonly #conditions: Conditions;
  readonly #schemas = new Map<string, JsonSchema>();
  readonly #rules = new ToolIndex<Rule>();
  readonly #index = new Map<string, ToolRules>();

  constructor(document: unknown, origin?: Origin) {
    this.#problems = new Problems(document, origin);
    this.#conditions = new Conditions(this.#problems);
    this.document = parseDocument(document, this.#problems);

    const ids = new Set<string>();
    this.rules = this.document.rules.map((rule, i) => {
      if (ids.has(rule.id)) this.#problems.add(["rules", i, "id"], "this id is already taken");
      ids.add(rule.id);
      return this.#compileRule(rule, i);
    });
    for (const [tool, schema] of Object.entries(this.document.tools ?? {}))
      this.#declare(tool, schema);
    this.#problems.raise();
    this.digest = digest(canonicalJson(this.document));
  }

  rulesFor(tool: string): ToolRules {
    let found = this.#index.get(tool);
    if (!found) {
      const name = ruleName(tool);
      found = { name, allow: [], deny: [] };
      for (const rule of this.#rules.about(name)) found[rule.effect].push(rule);
      if (this.#index.size < MAX_INDEXED_TOOLS) this.#index.set(tool, found);
    }
    return found;
  }

  /** Throws if a rule does not fit the tool's schema. */
  bind(tool: string, schema: JsonSchema | undefined): ToolNotes {
    const name = ruleName(tool);
    if (schema) this.#conditions.fit(name, schema);
    this.#problems.raise();
    return { schema: this.#schemas.get(name), secrets: this.document.secrets };
  }

  #compileRule({ id, allow, deny, when, reason }: RuleDocument, i: number): Rule {
    const tools = new ToolSet(allow ?? deny ?? [], allow ? "grants" : "restricts");
    const rule: Rule = { id, effect: allow ? "allow" : "deny", tools, reason };
    if (when) rule.when = this.#conditions.add(when, ["rules", i, "when"], tools, "bool");
    this.#rules.add(rule);
    return rule;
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
    this.#conditions.fit(name, schema);
  }
}
