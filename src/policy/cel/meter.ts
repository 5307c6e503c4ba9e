// What conditions may spend. A step is about one operator applied once.
import { toCel, Unevaluable } from "./values.ts";

const MAX_STEPS = 250_000;
/** For all the conditions that judge one call, so that many rules do not multiply the cost. */
const MAX_STEPS_PER_CALL = 2_000_000;
export const CHARACTERS_PER_STEP = 64;
export const ITEMS_PER_STEP = 8;

interface Account {
  steps: number;
  converted?: Map<object, unknown>;
}

// Evaluation is synchronous and never nests, so one meter serves every condition.
let steps = 0;
let account: Account | undefined;

/** Conditions that are given the same scope share an account, which lives as long as the scope. */
export function startMeter(scope: { account?: Account }): void {
  scope.account ??= newAccount();
  account = scope.account;
}

export function newAccount(): Account {
  return { steps: 0, converted: undefined };
}

export function stopMeter(): void {
  steps = 0;
  account = undefined;
}

export function charge(cost: number): void {
  // Constants are tried at load, where there is no call.
  if (!account) return;
  steps += cost;
  if (steps > MAX_STEPS) throw new Unevaluable("the data is too large for it to go through");
  chargeCall(cost);
}

function chargeCall(cost: number): void {
  if (!account) return;
  account.steps += cost;
  if (account.steps > MAX_STEPS_PER_CALL) {
    throw new Unevaluable("the data is too large for all the rules to go through");
  }
}

/** `toCel`, once for a call however many conditions read the value. */
export function converted(value: unknown): unknown {
  if (typeof value !== "object" || value === null || !account) return toCel(value);
  if (isFewTexts(value)) return value;
  account.converted ??= new Map();
  if (!account.converted.has(value)) {
    try {
      account.converted.set(value, toCel(value, chargeCall));
    } catch (error) {
      account.converted.set(value, error);
    }
  }
  const result = account.converted.get(value);
  if (result instanceof Error) throw result;
  return result;
}

/** Such as a principal's roles, which need no converting. */
function isFewTexts(value: object): boolean {
  if (!Array.isArray(value) || value.length > ITEMS_PER_STEP || value.constructor !== Array)
    return false;
  for (const item of value) if (typeof item !== "string") return false;
  return true;
}
