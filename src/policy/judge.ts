// What a policy says of one call. The order of its rules never matters.
import type { Call } from "../gate/call.ts";
import type { Verdict } from "../gate/verdict.ts";
import { Unevaluable } from "./cel/values.ts";
import type { CompiledPolicy, Rule } from "./compile.ts";
import { scopeOf } from "./condition.ts";

export function judge(policy: CompiledPolicy, call: Call, now: number): Verdict {
  const rules = policy.rulesFor(call.tool);
  const scope = scopeOf(call, rules.name, now);

  // A deny rule with no answer denies: a missing field must not be a way around it.
  const denying: string[] = [];
  let reason = "";
  for (const rule of rules.deny) {
    const answer = rule.when?.evaluate(scope) ?? true;
    if (answer === false) continue;
    denying.push(rule.id);
    reason += `${reason && "; "}${explain(rule, answer)}`;
  }
  if (denying.length > 0) return { effect: "deny", reason, rules: denying, policy: policy.digest };

  for (const rule of rules.allow) {
    const answer = rule.when?.evaluate(scope) ?? true;
    if (answer === true) return { effect: "allow", rules: [rule.id], policy: policy.digest };
    if (answer !== false) reason += `; ${explain(rule, answer)}`;
  }
  return { effect: "deny", reason: `No rule allows this call${reason}`, policy: policy.digest };
}

function explain({ id, reason }: Rule, answer: unknown): string {
  if (answer instanceof Unevaluable) return `rule "${id}" cannot be evaluated: ${answer.message}`;
  return reason ? `${reason} (rule "${id}")` : `rule "${id}" denies it`;
}
