// What a policy says of one call. The order of its rules never matters.
import type { Call } from "../gate/call.ts";
import type { View } from "../gate/guard.ts";
import type { Charge, Limit } from "../gate/limits/charge.ts";
import type { Allow, Deny, Verdict } from "../gate/verdict.ts";
import type { Scope } from "./cel/expression.ts";
import { Unevaluable } from "./cel/values.ts";
import type { AskRule, CompiledPolicy, Rule, ToolRules } from "./compile.ts";
import { scopeOf } from "./condition.ts";
import { describeDoubts } from "./session/doubts.ts";
import { type Doubt, Recall } from "./session/recall.ts";

/** Synchronous, unless there is a view and a rule for the tool reads the session. */
export function judge(policy: CompiledPolicy, call: Call, now: number): Verdict;
export function judge(
  policy: CompiledPolicy,
  call: Call,
  now: number,
  view?: Pick<View, "session">,
): Verdict | Promise<Verdict>;
export function judge(
  policy: CompiledPolicy,
  call: Call,
  now: number,
  view?: Pick<View, "session">,
): Verdict | Promise<Verdict> {
  const rules = policy.rulesFor(call.tool);
  if (!view || !rules.readsSession) return verdictOn(policy, rules, scopeOf(call, rules.name, now));
  return withSession(call, rules.name, now, view, (scope) => verdictOn(policy, rules, scope));
}

/** `evaluate` may run several times, and its last answer counts. */
export async function withSession<T>(
  call: Call,
  tool: string,
  now: number,
  view: Pick<View, "session">,
  evaluate: (scope: Scope) => T,
): Promise<T> {
  const session = await view.session();
  const recall = session && new Recall(session, call.request);
  // One scope, so that all rounds share the call's budget.
  const scope = scopeOf(call, tool, now, recall);
  return recall ? recall.settle(() => evaluate(scope)) : evaluate(scope);
}

function verdictOn(policy: CompiledPolicy, rules: ToolRules, scope: Scope): Verdict {
  const verdict = weigh(policy, rules, scope);
  if (rules.remember) verdict.remember = rules.remember;
  return verdict;
}

function weigh(policy: CompiledPolicy, rules: ToolRules, scope: Scope): Verdict {
  // A deny or ask rule with no answer denies: a missing field must not be a way around it.
  let denial: Denial | undefined;
  for (const rule of rules.deny) {
    const answer = rule.when?.evaluate(scope) ?? true;
    if (answer === false) continue;
    const doubts = answer === true ? describeDoubts(doubtsOf(rule, scope), scope) : "";
    denial = denied(policy, denial, rule.id, explain(rule, answer) + doubts);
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
  const asks = asking.map((rule) => askOf(policy, rule, scope));
  return {
    ...verdict,
    effect: "ask",
    reason: asks.map(({ reason }) => reason).join("; "),
    rules: [...asking.map(({ id }) => id), ...(verdict.rules ?? [])],
    terms: asks.map(({ terms }) => terms),
  };
}

/** The reason goes into the error, and the terms only to approvers. */
function askOf(
  policy: CompiledPolicy,
  rule: AskRule,
  scope: Scope,
): Pick<AskRule, "terms"> & { reason: string } {
  const doubts = doubtsOf(rule, scope);
  const reason = explain(rule, true);
  if (doubts.length === 0) return { reason, terms: rule.terms };
  return {
    reason: reason + describeDoubts(doubts, scope),
    terms: { ...rule.terms, reason: reason + describeDoubts(doubts, scope, policy.secrets()) },
  };
}

function doubtsOf({ when }: Rule, scope: Scope): Doubt[] {
  return when?.readsSession ? (scope.recall as Recall).doubtsIn(() => when.evaluate(scope)) : [];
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
