// What each rule about a call evaluates to. The judge stops early, and its verdict names only its grounds.
import type { Call } from "../gate/call.ts";
import type { View } from "../gate/guard.ts";
import type { Scope } from "./cel/expression.ts";
import { Unevaluable } from "./cel/values.ts";
import type { CompiledPolicy, Rule } from "./compile.ts";
import { withSession } from "./judge.ts";

export interface Answer {
  id: string;
  kind: Rule["effect"] | "limit";
  when?: string;
  /** For a limit, whether it applies. Absent if it cannot be evaluated, and then `error` says why. */
  value?: boolean;
  error?: string;
  charge?: { amount: number; max: number };
}

/** It runs the judge's own expressions in the judge's own scope, and concludes nothing from them. */
export function answersOf(policy: CompiledPolicy, call: Call, view: View): Promise<Answer[]> {
  const { name, deny, ask, allow, limits } = policy.rulesFor(call.tool);
  const { rules, limits: written = [] } = policy.document;
  const answers = (scope: Scope): Answer[] => [
    ...[...deny, ...ask, ...allow].map((rule) => ({
      ...{ id: rule.id, kind: rule.effect, when: rules[policy.rules.indexOf(rule)]?.when },
      ...told(rule.when?.evaluate(scope) ?? true),
    })),
    ...limits.map((limit): Answer => {
      const charge = limit.chargeFor(scope);
      const { when } = written[policy.limits.indexOf(limit)] ?? {};
      const answer = { id: limit.id, kind: "limit", when, ...told(charge) } as const;
      if (!charge || charge instanceof Unevaluable) return answer;
      return { ...answer, charge: { amount: Number(charge.amount), max: Number(charge.max) } };
    }),
  ];
  return withSession(call, name, view.now, view, answers);
}

function told(answer: unknown): Pick<Answer, "value" | "error"> {
  return answer instanceof Unevaluable ? { error: answer.message } : { value: Boolean(answer) };
}
