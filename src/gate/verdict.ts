import { isRecord } from "../log/json.ts";

interface Grounds {
  /** The ids of the rules behind the verdict. They go into the receipt. */
  rules?: string[];
  /** The digest of the policy behind it. */
  policy?: string;
  /** Ids and digests for the receipt. Receipts are permanent, so no personal data belongs here. */
  evidence?: Record<string, string>;
}

export interface Allow extends Grounds {
  effect: "allow";
}

export interface Deny extends Grounds {
  effect: "deny";
  reason: string;
  /** Thrown in place of a `ToolDeniedError`. */
  error?: Error;
}

/** What an approval must meet. */
export interface Terms {
  reason?: string;
  roles?: string[];
  quorum?: number;
  expiresIn?: string;
}

export interface Ask extends Grounds {
  effect: "ask";
  reason?: string;
  terms: Terms[];
}

export type Verdict = Allow | Deny | Ask;

export function allow(): Allow {
  return { effect: "allow" };
}

export function deny(reason: string): Deny {
  return { effect: "deny", reason };
}

export function ask(terms: Terms = {}): Ask {
  return { effect: "ask", reason: terms.reason, terms: [terms] };
}

/** Says what is wrong with a guard's answer, or nothing if it is a verdict. */
export function faultInVerdict(answer: unknown): string | undefined {
  if (!isRecord(answer)) return "return allow(), deny(reason) or ask()";
  const { effect, reason, rules, policy, evidence, error } = answer;
  if (effect !== "allow" && effect !== "deny" && effect !== "ask") {
    return 'its effect must be "allow", "deny" or "ask"';
  }
  if (reason !== undefined && typeof reason !== "string") return "its reason must be a string";
  if (error !== undefined && !(error instanceof Error)) return "its error must be an Error";
  if (policy !== undefined && !isId(policy)) return "its policy must be a digest";
  if (rules !== undefined && !isIdList(rules)) return "its rules must be a list of ids";
  if (
    evidence !== undefined &&
    !(isRecord(evidence) && isIdList(Object.entries(evidence).flat()))
  ) {
    return "its evidence must map names to ids";
  }
  return undefined;
}

export const MAX_ID_LENGTH = 512;

/** Whether a value is fit to stand in a receipt. */
export function isId(value: unknown): value is string {
  return (
    typeof value === "string" &&
    value.length > 0 &&
    value.length <= MAX_ID_LENGTH &&
    value.isWellFormed()
  );
}

export function isIdList(value: unknown): value is string[] {
  return Array.isArray(value) && value.every(isId);
}
