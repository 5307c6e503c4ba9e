// What a policy says of one call. The order of its rules never matters.
import type { Call } from "../gate/call.ts";
import type { Charge, Limit } from "../gate/limits/charge.ts";
import type { Allow, Deny, Verdict } from "../gate/verdict.ts";
import type { Scope } from "./cel/expression.ts";
import { Unevaluable } from "./cel/values.ts";
import type { AskRule, CompiledPolicy, Rule, ToolRules } from "./compile.ts";
import { scopeOf } from "./condition.ts";

export function judge(policy: CompiledPolicy, call: Call, now: number): Verdict {
  const rules = policy.rulesFor(call.tool);
  const scope = scopeOf(call, rules.name, now);

  // A deny or ask rule with no answer denies: a missing field must not be a way around it.
  let denial: Denial | undefined;
  for (const rule of rules.deny) {
    const answer = rule.when?.evaluate(scope) ?? true;
    if (answer !== false) denial = denied(policy, denial, rule.id, explain(rule, answer));
  }
  let asking: AskRule[] | undefined;
  for (const rule of rules.ask) {
    const answer = rule.when?.evaluate(scope) ?? true;
    if (answer === true) asking = [...(asking ?? []), rule];
    else if (answer !== false) denial = denied(policy, denial, rule.id, explain(rule, answer));
  }
  if (denial) return denial;

  let verdict = grant(policy, rules, scope);
  if (verdict.effect === "allow" && rules.limits.length > 0) {
    verdict = charged(policy, rules, scope, verdict);
  }
  if (verdict.effect === "deny" || !asking) return verdict;
  return {
    ...verdict,
    effect: "ask",
    reason: asking.map((rule) => explain(rule, true)).join("; "),
    rules: [...asking.map(({ id }) => id), ...(verdict.rules ?? [])],
    terms: asking.map(({ terms }) => terms),
  };
}

/** The limits whose `per` and `max` can be told from this much of a call. */
export function limitsOf(policy: CompiledPolicy, call: Partial<Call>, now: number): Limit[] {
  const rules = call.tool === undefined ? undefined : policy.rulesFor(call.tool);
  const scope = scopeOf(call, rules?.name, now);
  return (rules ?? policy).limits.flatMap((limit) => {
    const found = limit.limitFor(scope);
    return found instanceof Unevaluable ? [] : found;
  });
}

function grant(policy: CompiledPolicy, rules: ToolRules, scope: Scope): Allow | Deny {
  let reason = "No rule allows this call";
  for (const rule of rules.allow) {
    const answer = rule.when?.evaluate(scope) ?? true;
    if (answer === true) return { effect: "allow", rules: [rule.id], policy: policy.digest };
    if (answer !== false) reason += `; ${explain(rule, answer)}`;
  }
  return { effect: "deny", reason, policy: policy.digest };
}

function charged(
  policy: CompiledPolicy,
  { limits }: ToolRules,
  scope: Scope,
  verdict: Allow,
): Allow | Deny {
  const charges: Charge[] = [];
  let denial: Denial | undefined;
  for (const limit of limits) {
    const charge = limit.chargeFor(scope);
    if (charge instanceof Unevaluable) {
      const reason = `limit "${limit.id}" cannot be evaluated: ${charge.message}`;
      denial = denied(policy, denial, limit.id, reason);
    } else if (charge) charges.push(charge);
  }
  return denial ?? (charges.length > 0 ? { ...verdict, charges } : verdict);
}

type Denial = Deny & { rules: string[] };

/** Starts a denial, or adds a ground to one. */
function denied(
  policy: CompiledPolicy,
  denial: Denial | undefined,
  id: string,
  reason: string,
): Denial {
  if (!denial) return { effect: "deny", reason, rules: [id], policy: policy.digest };
  denial.rules.push(id);
  denial.reason += `; ${reason}`;
  return denial;
}

function explain({ id, effect, reason }: Rule, answer: unknown): string {
  if (answer instanceof Unevaluable) return `rule "${id}" cannot be evaluated: ${answer.message}`;
  if (reason) return `${reason} (rule "${id}")`;
  return `rule "${id}" ${effect === "ask" ? "asks for approval" : "denies it"}`;
}
