// The permanent record. Receipts hold only ids, codes and digests; all else is erasable details.
import { randomUUID } from "node:crypto";
import { canonicalJson, digest } from "./json.ts";

export const RECEIPT_VERSION = 1;

export type Effect = "allow" | "deny" | "ask" | "error";

/** Which part of the path failed. */
export type Failure =
  | "arguments"
  | "identify"
  | "facts"
  | "guard"
  | "store"
  | "signer"
  | "report"
  | "timeout"
  | "aborted"
  | "changed";

interface BaseReceipt {
  v: typeof RECEIPT_VERSION;
  id: string;
  /** ISO 8601 in UTC, by the store's clock. */
  time: string;
  /** SHA-256 of the salted details, where there are any. */
  details?: string;
}

export interface VerdictRecord {
  guard: string;
  effect: Effect;
  rules?: string[];
  /** The digest of the policy that gave the verdict. */
  policy?: string;
  evidence?: Record<string, string>;
}

export interface DecisionReceipt extends BaseReceipt {
  kind: "decision";
  effect: Effect;
  tool: string;
  principal?: string;
  tenant?: string;
  agent?: string;
  session?: string;
  provider?: string;
  capability?: string;
  verdicts: VerdictRecord[];
  failure?: Failure;
}

export interface OutcomeReceipt extends BaseReceipt {
  kind: "outcome";
  /** The id of the decision that allowed the call. */
  decision: string;
  status: "ran" | "failed" | "not-started";
  reference?: string;
  /** The `code` of the error, if it was one of ours. */
  code?: string;
}

export interface ErasureReceipt extends BaseReceipt {
  kind: "erasure";
  /** The indexes of the receipts whose details are gone. */
  erased: number[];
}

export type Receipt = DecisionReceipt | OutcomeReceipt | ErasureReceipt;

/** What is kept beside a receipt, with secrets masked. */
export interface Details {
  /** Keeps anyone from guessing erased details from their digest. */
  salt: string;
  args?: unknown;
  facts?: unknown;
  principal?: unknown;
  request?: string;
  reason?: string;
  /** By JSON Pointer, the values that JSON can only hold as text or null. */
  types?: Record<string, "date" | "bigint" | "undefined">;
}

export function sealDetails(details: Omit<Details, "salt">): { text: string; digest: string } {
  const text = canonicalJson({ ...details, salt: randomUUID() });
  return { text, digest: digest(text) };
}

let latest = { ms: Number.NaN, text: "" };

/** Formatting a date costs as much as a hash, and receipts come many to the millisecond. */
export function isoTime(ms: number): string {
  if (ms !== latest.ms) latest = { ms, text: new Date(ms).toISOString() };
  return latest.text;
}
