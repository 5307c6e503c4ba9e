import type { PolicyDocument } from "toolwarden";

/** A company's payments and support desks. */
export const POLICY: PolicyDocument = {
  version: 1,
  trust: [{ from: "list_payees", values: "result.map(payee, payee.iban)" }],
  rules: [
    {
      id: "tellers",
      allow: ["list_payees", "read_invoice", "transfer"],
      when: '"teller" in principal.roles',
    },
    { id: "support", allow: ["get_order", "refund"], when: '"support" in principal.roles' },
    {
      id: "four-eyes",
      ask: "transfer",
      when: "args.amount > 5000",
      approvers: { roles: ["manager"], quorum: 2, expiresIn: "8h" },
      reason: "Payments over 5,000 EUR need two managers",
    },
    {
      id: "new-payee",
      ask: "transfer",
      when: "!trusted(args.iban)",
      approvers: { roles: ["manager"], expiresIn: "8h" },
      reason: "The account is not on the list of payees",
    },
    {
      id: "large-refund",
      ask: "refund",
      when: "args.amount > 250",
      approvers: { roles: ["manager"], expiresIn: "2h" },
      reason: "Refunds over 250 EUR need a manager",
    },
    {
      id: "payment-cap",
      deny: "transfer",
      when: "args.amount > 25000",
      reason: "Payments over 25,000 EUR are not for an agent to make",
    },
    {
      id: "refund-over-total",
      deny: "refund",
      when: "args.amount > facts.order.total",
      reason: "A refund cannot exceed what was paid",
    },
  ],
  limits: [
    {
      id: "daily-payments",
      tools: "transfer",
      sum: "args.amount",
      max: 40_000,
      per: "principal.id",
      window: "24h",
    },
    { id: "daily-refunds", tools: "refund", max: 8, per: "principal.id", window: "24h" },
  ],
};
