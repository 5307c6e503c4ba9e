// What AffixIO's gate would overlook must not reach it.
import { guard } from "toolwarden";
import { affixio } from "toolwarden/affixio";
import { expect, it } from "vitest";
import { ledger, standIn } from "../affixio/stand-in.ts";
import { failureOf } from "../support/gate.ts";

const { sdk, mcpToolGate } = standIn();

it.each([
  [{ merchant: "", policy: { allowedMerchants: ["a.example"] } }, /merchant is missing/],
  [{ currency: "pounds" }, /three letters/],
  [{ amount: Number.POSITIVE_INFINITY }, /not a number/],
  [{ policy: { decide() {}, rules: { allowedMerchants: ["a.example"] } } }, /merchant is missing/],
])("denies a payment with %o", async (options, reason) => {
  const pay = guard([affixio({ sdk, mcpToolGate, ...options })]).wrap(() => {}, { tool: "pay" });
  expect((await failureOf(pay({}))).decision.reason).toMatch(reason);
});

it.each([{ budgetLedger: ledger() }, { budgetAccount: "shop" }])(
  "refuses a daily cap with only half of its budget (%#)",
  (half) => {
    const options = { sdk, amount: 1, policy: { maxPerDay: 5 }, ...half };
    expect(() => affixio(options)).toThrow(/needs budgetLedger and budgetAccount/);
  },
);
