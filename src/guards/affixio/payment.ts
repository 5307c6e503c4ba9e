// What a call means to AffixIO. Their gate coerces or overlooks much of what is refused here.
import type { Call } from "../../gate/call.ts";
import type { AffixioPolicy, AffixioRules } from "./shapes.ts";

/** A fixed value, or how to read it from the call. */
export type Mapped<Args, T> = T | ((args: Args, call: Call<Args>) => T | undefined);

export interface PaymentOptions<Args> {
  /** In major units, such as pounds. */
  amount?: Mapped<Args, number>;
  currency?: Mapped<Args, string>;
  category?: Mapped<Args, string>;
  merchant?: Mapped<Args, string>;
}

export interface Payment {
  amount?: number;
  currency?: string;
  category?: string;
  merchant?: string;
}

export function rulesOf(policy: AffixioPolicy | undefined): AffixioRules {
  return policy && "decide" in policy ? (policy.rules ?? {}) : (policy ?? {});
}

/** The payment, or why the call is not one. */
export function paymentOf<Args>(
  options: PaymentOptions<Args>,
  call: Call<Args>,
  rules: AffixioRules,
): Payment | string {
  const read = (name: keyof Payment): unknown => {
    const mapped = options[name];
    return typeof mapped === "function" ? mapped(call.args, call) : mapped;
  };
  const payment: Payment = {};
  const isNeeded = {
    currency: options.currency !== undefined,
    category: !!rules.allowedCategories?.length,
    merchant: !!rules.allowedMerchants?.length,
  };
  for (const name of ["currency", "category", "merchant"] as const) {
    const text = read(name);
    if (text === undefined && !isNeeded[name]) continue;
    if (typeof text !== "string" || text === "") return `The ${name} is missing or is not text`;
    payment[name] = text;
  }
  if (rules.expiresAt && Number.isNaN(Date.parse(rules.expiresAt))) {
    return "The AffixIO policy's expiresAt is not a date";
  }
  const currency = payment.currency ?? rules.currency ?? "GBP";
  if (!/^[a-z]{3}$/i.test(currency)) return "The currency is not a code of three letters";
  if (options.amount === undefined) return payment;

  const amount = read("amount");
  if (typeof amount !== "number" || !Number.isFinite(amount) || amount < 0) {
    return "The amount is not a number of zero or more";
  }
  // 0.1 + 0.2 is meant as 0.3, but 0.301 is not a sum of money.
  payment.amount = Number.isInteger(amount) ? amount : Number(amount.toPrecision(15));
  if (Number(payment.amount.toFixed(decimalsOf(currency))) === payment.amount) return payment;
  return "The amount has more decimals than its currency";
}

const decimals = new Map<string, number | undefined>();

function decimalsOf(code: string): number | undefined {
  const currency = code.toUpperCase();
  if (!decimals.has(currency)) {
    const format = new Intl.NumberFormat("en", { style: "currency", currency });
    decimals.set(currency, format.resolvedOptions().maximumFractionDigits);
  }
  return decimals.get(currency);
}
