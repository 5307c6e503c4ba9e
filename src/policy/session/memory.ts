// What a policy has sessions remember: the labels that calls leave, and the values that results vouch for.
import type { Call } from "../../gate/call.ts";
import { ruleName } from "../../gate/tool-name.ts";
import type { Expression } from "../cel/expression.ts";
import { type Conditions, RESULT_VARIABLES, scopeOf } from "../condition.ts";
import type { ValidDocument } from "../document.ts";
import { ToolIndex, ToolSet } from "../tool-set.ts";
import { spellingOf } from "./origin.ts";
import { unwrapped } from "./result.ts";

export class Memory {
  readonly #labels = new ToolIndex<{ tools: ToolSet; label: string }>();
  readonly #trust = new ToolIndex<{ tools: ToolSet; values: Expression }>();

  constructor({ labels = {}, trust = [] }: ValidDocument, conditions: Conditions) {
    for (const [label, tools] of Object.entries(labels))
      this.#labels.add({ label, tools: new ToolSet(tools, "restricts") });
    for (const [i, { from, values }] of trust.entries()) {
      const tools = new ToolSet(from, "grants");
      const place = ["trust", i, "values"];
      this.#trust.add({
        tools,
        values: conditions.add(values, place, tools, "values", RESULT_VARIABLES),
      });
    }
  }

  labelsFor(tool: string): string[] {
    return this.#labels.about(tool).map(({ label }) => label);
  }

  /** An entry that cannot be evaluated vouches for nothing. */
  vouch(call: Call, result: unknown): string[] {
    const entries = this.#trust.about(call.tool);
    if (entries.length === 0) return [];
    const scope = { ...scopeOf(call, ruleName(call.tool), 0), result: unwrapped(result) };
    const values: unknown[] = entries.map((entry) => entry.values.evaluate(scope));
    return [...new Set(values.flat(100).flatMap((value) => spellingOf(value) ?? []))];
  }
}
