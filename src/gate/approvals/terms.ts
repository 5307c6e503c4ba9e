import { isId, isIdList } from "../ids.ts";
import { A_DURATION, parseDuration } from "../time.ts";

/** What an approval must meet. */
export interface Terms {
  reason?: string;
  /** An approver needs one of these. Without them, anyone but the principal may vote. */
  roles?: string[];
  /** How many people must approve. 1 by default. */
  quorum?: number;
  /** How long the request, and then the approval, can be used. "24h" by default. */
  expiresIn?: string;
  /** CEL over the call and `approver`, which must hold for a vote to count. */
  when?: string;
  /** Lets approvers of other tenants see the request and vote. */
  anyTenant?: boolean;
  /** The id of the rule that asks. */
  rule?: string;
}

/** Terms as a request keeps them. */
export interface AskedTerms extends Terms {
  guard: string;
  quorum: number;
}

export const MAX_QUORUM = 100;
const DEFAULT_EXPIRY_MS = 24 * 3_600_000;

const RULES: Record<keyof Terms, [expected: string, holds: (value: unknown) => boolean]> = {
  reason: ["a string", (v) => typeof v === "string"],
  roles: ["a list of at least one role", (v) => isIdList(v) && v.length > 0],
  quorum: [
    `a whole number from 1 to ${MAX_QUORUM}`,
    (v) => Number.isInteger(v) && Number(v) >= 1 && Number(v) <= MAX_QUORUM,
  ],
  expiresIn: [A_DURATION, (v) => parseDuration(v) !== undefined],
  when: ["a CEL condition", (v) => typeof v === "string" && v.trim() !== ""],
  anyTenant: ["true or false", (v) => typeof v === "boolean"],
  rule: ["an id", isId],
};

/** A misspelt `roles` would let anyone approve, so an unknown key is a fault too. */
export function faultInTerms(terms: Record<string, unknown>): string | undefined {
  for (const [key, value] of Object.entries(terms)) {
    if (!Object.hasOwn(RULES, key)) return `"${key}" is none of ${Object.keys(RULES).join(", ")}`;
    const [expected, holds] = RULES[key as keyof Terms];
    if (value !== undefined && !holds(value)) return `${key} must be ${expected}`;
  }
  return undefined;
}

/** A request lasts as long as its shortest terms. */
export function lifetimeOf(terms: readonly Terms[]): number {
  return Math.min(...terms.map(({ expiresIn }) => parseDuration(expiresIn) ?? DEFAULT_EXPIRY_MS));
}
