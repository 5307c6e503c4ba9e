import { isDeepStrictEqual } from "node:util";
import { isObject } from "./http.ts";

const OPERATORS = ["max", "min", "in", "not_in"];

/** Every way in which the arguments break a grant's constraints, in the gateway's words. */
export function violations(constraints: Record<string, unknown>, args: Record<string, unknown>) {
  return Object.entries(constraints).flatMap(([field, rule]) =>
    problems(rule, args[field]).map(([operator, problem]) => ({
      field,
      operator,
      message: `${field}: ${problem}`,
    })),
  );
}

function problems(rule: unknown, value: unknown): [string, string][] {
  if (value == null) return [["required", "missing required argument"]];
  const checks: [string, unknown][] =
    isObject(rule) && OPERATORS.some((operator) => operator in rule)
      ? Object.entries(rule).filter(([operator]) => OPERATORS.includes(operator))
      : [["eq", rule]];
  return checks.flatMap(([operator, bound]) => {
    const found = problem(operator, bound, value);
    return found ? [[operator, found]] : [];
  });
}

function problem(operator: string, bound: unknown, value: unknown): string | false {
  const listed = [bound].flat().some((member) => isDeepStrictEqual(member, value));
  switch (operator) {
    case "eq":
      return !isDeepStrictEqual(bound, value) && `expected ${show(bound)}, got ${show(value)}`;
    case "in":
      return !listed && `${show(value)} not in allowed values ${show(bound)}`;
    case "not_in":
      return listed && `${show(value)} is in forbidden values ${show(bound)}`;
  }
  if (typeof value === "string") return "expected a number, got str";
  if (typeof value === "object") {
    return `expected a number, got ${Array.isArray(value) ? "list" : "dict"}`;
  }
  return operator === "max"
    ? Number(value) > Number(bound) && `${value} exceeds maximum ${bound}`
    : Number(value) < Number(bound) && `${value} is below minimum ${bound}`;
}

function show(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(show).join(", ")}]`;
  return typeof value === "string" ? `'${value}'` : JSON.stringify(value);
}
