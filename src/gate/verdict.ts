import { isRecord } from "../log/json.ts";
import type { Effect } from "../log/receipt.ts";
import { faultInTerms, type Terms } from "./approvals/terms.ts";
import { isId, isIdList } from "./ids.ts";
import { type Charge, faultInCharge } from "./limits/charge.ts";

interface Grounds {
  /** The ids of the rules behind the verdict. They go into the receipt. */
  rules?: string[];
  /** The digest of the policy behind it. */
  policy?: string;
  /** The text that has this digest. The store keeps each version once. */
  source?: string;
  /** If the call is allowed, its session counts it and gains these labels, in the same commit. */
  remember?: { labels?: readonly string[] };
  /** Ids and digests for the receipt. Receipts are permanent, so no personal data belongs here. */
  evidence?: Record<string, string>;
}

export interface Allow extends Grounds {
  effect: "allow";
  /** What a guard that is not enforced would have said. */
  shadow?: { effect: Effect; reason?: string };
  /** Settled in the receipt's own commit. The call is denied unless all of them fit. */
  charges?: Charge[];
}

export interface Deny extends Grounds {
  effect: "deny";
  reason: string;
  /** Thrown in place of a `ToolDeniedError`. */
  error?: Error;
}

export interface Ask extends Grounds {
  effect: "ask";
  reason?: string;
  /** Each must be met. In a preview, none means that the guard will ask someone by itself. */
  terms: Terms[];
  charges?: Charge[];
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
  const { source, remember, shadow } = answer;
  if (source !== undefined && typeof source !== "string") return "its source must be a string";
  if (remember !== undefined && !(isRecord(remember) && isIdList(remember.labels ?? []))) {
    return "its remember must be { labels }, with a list of ids";
  }
  if (
    shadow !== undefined &&
    !(isRecord(shadow) && isId(shadow.effect) && typeof (shadow.reason ?? "") === "string")
  ) {
    return "its shadow must be { effect, reason }";
  }
  if (rules !== undefined && !isIdList(rules)) return "its rules must be a list of ids";
  if (
    evidence !== undefined &&
    !(isRecord(evidence) && isIdList(Object.entries(evidence).flat()))
  ) {
    return "its evidence must map names to ids";
  }
  return (
    faultInList("terms", answer.terms, faultInTerms) ??
    faultInList("charges", answer.charges, faultInCharge)
  );
}

function faultInList(
  name: string,
  list: unknown,
  faultIn: (item: Record<string, unknown>) => string | undefined,
): string | undefined {
  if (list === undefined) return undefined;
  if (!Array.isArray(list) || !list.every(isRecord)) return `its ${name} must be a list of objects`;
  const fault = list.map(faultIn).find((found) => found !== undefined);
  return fault && `in its ${name}, ${fault}`;
}
