import type Big from "big.js";
import { isoTime } from "../../log/receipt.ts";
import type { Commit } from "../commit.ts";
import type { Refusal } from "../decision.ts";
import type { Charge, Limit } from "./charge.ts";
import { type Charged, Counter, Decimal } from "./counter.ts";
import { spanOf, type Window } from "./window.ts";

/** What one call would add to one total. */
export interface Item {
  counter: Counter;
  amount: Big;
}

/** How a limit stands now. */
export interface Allowance {
  id: string;
  key?: string;
  window: Window;
  max: number;
  used: number;
  left: number;
}

/** The largest come first, because two guards that name one total charge it once. */
export function billFor(charges: readonly Charge[], tenant: string | undefined): Item[] {
  return charges
    .map((charge) => ({ counter: new Counter(charge, tenant), amount: exact(charge.amount) }))
    .sort((one, other) => other.amount.cmp(one.amount));
}

/** Why the bill does not fit, and when it will. The reason tells no amount. */
export async function overdraft(
  commit: Commit,
  bill: readonly Item[],
): Promise<Refusal | undefined> {
  const rules: string[] = [];
  const reasons: string[] = [];
  let room = 0;
  for (const { counter, amount } of bill) {
    const { id, max } = counter.limit;
    const excess = (await counter.used(commit)).plus(amount).minus(exact(max));
    if (excess.lte(0)) continue;
    const time = amount.gt(exact(max))
      ? Number.POSITIVE_INFINITY
      : await counter.timeToFree(commit, excess);
    room = Math.max(room, time);
    rules.push(id);
    reasons.push(
      Number.isFinite(time)
        ? `the limit "${id}" has no room for it until ${isoTime(time)}`
        : `it is more than the limit "${id}" ever has room for`,
    );
  }
  if (rules.length === 0) return undefined;
  const retryAt = Number.isFinite(room) ? isoTime(room) : undefined;
  return { guard: "limits", rules, reason: reasons.join("; "), retryAt };
}

export async function pay(commit: Commit, bill: readonly Item[]): Promise<Charged[]> {
  const paid: Charged[] = [];
  for (const { counter, amount } of bill) {
    if (!paid.some(isTo(counter))) paid.push(await counter.charge(commit, amount));
  }
  return paid;
}

/** An earlier attempt's charge stands for a retry only while its limit's window holds it. */
export function standing(bill: readonly Item[], paid: readonly Charged[], now: number): Charged[] {
  const hasLeft = (charged: Charged): boolean =>
    bill.some(
      ({ counter }) =>
        isTo(counter)(charged) && charged.at < spanOf(counter.limit.window, now).start,
    );
  return paid.filter((charged) => !hasLeft(charged));
}

/** What a retry still owes. Its facts may have changed, and with them an amount. */
export function unpaid(bill: readonly Item[], paid: readonly Charged[]): Item[] {
  return bill.flatMap((item) => {
    const earlier = paid.filter(isTo(item.counter));
    if (earlier.length === 0) return item;
    const amount = earlier.reduce((rest, each) => rest.minus(each.amount), item.amount);
    return amount.gt(0) ? { ...item, amount } : [];
  });
}

function isTo({ name }: Counter): (charged: Charged) => boolean {
  return ({ counter }) => counter === name;
}

export async function allowance(commit: Commit, limit: Limit, tenant?: string): Promise<Allowance> {
  const { id, key, window, max } = limit;
  const used = await new Counter(limit, tenant).used(commit);
  const left = Math.max(0, exact(max).minus(used).toNumber());
  return { id, key, window, max: Number(max), used: used.toNumber(), left };
}

function exact(amount: number | bigint): Big {
  return new Decimal(String(amount));
}
