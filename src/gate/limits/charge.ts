import { isId } from "../ids.ts";
import { faultInWindow, type Window } from "./window.ts";

/** One running total, and how high it may go. Each tenant has its own. */
export interface Limit {
  /** Totals follow the id, so a new `max` or `window` does not reset them. */
  id: string;
  /** Whose total it is, such as a principal's id. Without it, the tenant has one total. */
  key?: string;
  max: number | bigint;
  window: Window;
}

/** What a call adds to a limit. A number counts as the decimal that it prints as. */
export interface Charge extends Limit {
  amount: number | bigint;
}

export function isAmount(value: unknown): value is number | bigint {
  return (typeof value === "bigint" || Number.isFinite(value)) && (value as number) >= 0;
}

export function faultInCharge(charge: Record<string, unknown>): string | undefined {
  const { id, key, max, amount, window } = charge;
  if (!isId(id)) return "id must name the limit";
  if (key !== undefined && typeof key !== "string") return "key must be a string";
  if (!isAmount(max) || !isAmount(amount)) return "max and amount must be numbers, not below zero";
  return faultInWindow(window);
}
