// AffixIO is met by shape, so that nothing needs its package in order to install or build.

export interface AffixioRules {
  currency?: string;
  allowedMerchants?: string[];
  allowedCategories?: string[];
  expiresAt?: string | null;
  maxPerAction?: number | null;
  maxPerDay?: number | null;
  requireHumanApprovalAbove?: number | null;
  metadata?: Record<string, unknown>;
}

/** Plain rules, or an object that decides, such as their `AgenticPaymentPolicy`. */
export type AffixioPolicy =
  | AffixioRules
  | { decide(intent: never): { allowed: boolean; reason: string }; rules?: AffixioRules };

export interface AffixioSdk {
  prove(input: never): unknown;
}

export interface AffixioLedger {
  summary(account: string, currency: string): unknown;
  start(account: string, requestId: string): unknown;
  commit(account: string, requestId: string): unknown;
  release(account: string, requestId: string): unknown;
}

/** AffixIO's own answer, with its proof and its receipt. */
export interface AffixioDecision {
  allowed: boolean;
  reason: string;
  intent: { action: string; amount: number; currency: string; [field: string]: unknown };
  proof: {
    proof_id: string;
    proof_digest: string;
    decision: "yes" | "no";
    envelope: { payload: Record<string, unknown> };
    [field: string]: unknown;
  };
  receipt: { receipt_id: string; [field: string]: unknown };
  reservation?: unknown;
}

export type McpToolGate = (input: never) => unknown;
