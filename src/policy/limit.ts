// A limit of a policy, and what it charges for one call. The gate keeps the totals.
import { type Charge, isAmount, type Limit } from "../gate/limits/charge.ts";
import type { Window } from "../gate/limits/window.ts";
import type { Expression, Scope } from "./cel/expression.ts";
import { Unevaluable } from "./cel/values.ts";
import type { Conditions } from "./condition.ts";
import type { LimitDocument } from "./document.ts";
import type { Place } from "./error.ts";
import { ToolSet } from "./tool-set.ts";

export class PolicyLimit {
  readonly id: string;
  readonly tools: ToolSet;
  readonly readsSession: boolean;
  readonly expressions: readonly Expression[];
  readonly #window: Window;
  readonly #when?: Expression;
  readonly #sum: Expression | number;
  readonly #max: Expression | number;
  readonly #per: Expression[];

  constructor(document: LimitDocument, place: Place, conditions: Conditions) {
    const { id, when, sum, max, per = [], window } = document;
    const tools = new ToolSet(document.tools, "restricts");
    const amount = (source: string | number, key: string): Expression | number =>
      typeof source === "number"
        ? source
        : conditions.add(source, [...place, key], tools, "number");
    this.id = id;
    this.tools = tools;
    this.#window =
      typeof window === "string"
        ? window
        : Object.freeze({ calendar: window.calendar, zone: window.zone });
    if (when) this.#when = conditions.add(when, [...place, "when"], tools, "bool");
    this.#sum = amount(sum ?? 1, "sum");
    this.#max = amount(max, "max");
    this.#per = [per]
      .flat()
      .map((source, i) => conditions.add(source, [...place, "per", i], tools, "key"));
    this.expressions = [this.#when, this.#sum, this.#max, ...this.#per].filter(
      (part) => typeof part === "object",
    );
    this.readsSession = this.expressions.some((part) => part.readsSession);
  }

  /** Whose total it is, and how high it may go. */
  limitFor(scope: Scope): Limit | Unevaluable {
    const max = amountOf(this.#max, "max", scope);
    if (max instanceof Unevaluable) return max;
    const limit: Limit = { id: this.id, max, window: this.#window };
    const parts: string[] = [];
    for (const expression of this.#per) {
      const part = expression.evaluate(scope);
      if (part instanceof Unevaluable) return within("per", part.message);
      // 7, 7.0 and "7" are one account to most tools, so they share a total.
      parts.push(String(Number.isInteger(part) ? BigInt(part as number) : part));
    }
    if (parts.length > 0) limit.key = parts.length === 1 ? parts[0] : JSON.stringify(parts);
    return limit;
  }

  /** Undefined if the limit does not apply to the call. */
  chargeFor(scope: Scope): Charge | Unevaluable | undefined {
    const applies = this.#when?.evaluate(scope) ?? true;
    if (applies === false) return undefined;
    if (applies instanceof Unevaluable) return within("when", applies.message);
    const amount = amountOf(this.#sum, "sum", scope);
    if (amount instanceof Unevaluable) return amount;
    const limit = this.limitFor(scope);
    return limit instanceof Unevaluable ? limit : { ...limit, amount };
  }
}

function amountOf(
  source: Expression | number,
  key: string,
  scope: Scope,
): number | bigint | Unevaluable {
  const value = typeof source === "number" ? source : source.evaluate(scope);
  if (value instanceof Unevaluable) return within(key, value.message);
  return isAmount(value) ? value : within(key, "the amount is below zero");
}

function within(key: string, message: string): Unevaluable {
  return new Unevaluable(`in "${key}", ${message}`);
}
