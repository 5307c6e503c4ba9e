// A condition on an approver. It is kept with the request, so a vote needs no policy at hand.
import type { Call, Principal } from "../gate/call.ts";
import { ruleName } from "../gate/tool-name.ts";
import { compile, type Expression } from "./cel/expression.ts";
import { APPROVER_VARIABLES, scopeOf } from "./condition.ts";
import { dialectOf } from "./session/dialect.ts";

const MAX_COMPILED = 1000;
const compiled = new Map<string, Expression>();

/** False too for a condition that is not valid CEL, or that cannot be evaluated. */
export function approverMeets(when: string, call: Call, approver: Principal, now: number): boolean {
  let expression = compiled.get(when);
  if (!expression) {
    try {
      expression = compile(when, Object.keys(APPROVER_VARIABLES), "bool", dialectOf({}, false));
    } catch {
      return false;
    }
    if (compiled.size >= MAX_COMPILED) compiled.clear();
    compiled.set(when, expression);
  }
  return expression.evaluate({ ...scopeOf(call, ruleName(call.tool), now), approver }) === true;
}
