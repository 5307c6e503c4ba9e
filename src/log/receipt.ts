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
  /** What a guard that is not enforced would have said. */
  shadow?: Effect;
  /** The ids of the limits that it charges. */
  limits?: string[];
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
  /** The id of the approval that the call waits for, used, or was rejected under. */
  approval?: string;
  /** There when this call opened that approval. It has one quorum for each of its terms. */
  request?: { expires: string; quorums: number[] };
  /** For a retry of an idempotent tool, the decision that used the same approval before. */
  repeats?: string;
  /** The id of the OpenTelemetry trace that the call was in. */
  trace?: string;
}

interface ApprovalEvent
  extends BaseReceipt,
    Pick<DecisionReceipt, "tool" | "principal" | "tenant" | "session"> {
  approval: string;
}

export interface VoteReceipt extends ApprovalEvent {
  kind: "vote";
  vote: "approve" | "reject";
  approver: string;
  /** The places of the terms that the approver meets. */
  meets: number[];
  /** How the approver signed in. */
  via?: string;
}

export interface WithdrawalReceipt extends ApprovalEvent {
  kind: "withdrawal";
}

export interface HaltScope {
  agent?: string;
  tool?: string;
  principal?: string;
  tenant?: string;
}

export interface HaltReceipt extends BaseReceipt {
  kind: "halt" | "resume";
  scope: HaltScope;
  by?: string;
  via?: string;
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

export type Receipt =
  DecisionReceipt | OutcomeReceipt | VoteReceipt | WithdrawalReceipt | HaltReceipt | ErasureReceipt;

/** What is kept beside a receipt, with secrets masked. */
export interface Details {
  /** Keeps anyone from guessing erased details from their digest. */
  salt: string;
  args?: unknown;
  facts?: unknown;
  /** The call's principal, or whoever voted, withdrew, halted or resumed. */
  principal?: unknown;
  request?: string;
  reason?: string;
  /** Of the approval that the call opened. */
  terms?: unknown[];
  comment?: string;
  /** Why guards that are not enforced would not have allowed the call. */
  shadow?: string;
  /** By JSON Pointer, the values that JSON can only hold as text or null. */
  types?: Record<string, "date" | "bigint" | "undefined">;
}

export function sealDetails(details: Omit<Details, "salt">): { text: string; digest: string } {
  const text = canonicalJson(Object.assign({ salt: randomUUID() }, details));
  return { text, digest: digest(text) };
}

let latest = { ms: Number.NaN, text: "" };

/** Formatting a date costs as much as a hash, and receipts come many to the millisecond. */
export function isoTime(ms: number): string {
  if (ms !== latest.ms) latest = { ms, text: new Date(ms).toISOString() };
  return latest.text;
}
