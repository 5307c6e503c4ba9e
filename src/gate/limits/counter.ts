// A limit's total is a running sum, with a mark for what it was before each moment of charging. What
// a window holds is then the sum less one mark, however many charges there are.
import Big from "big.js";
import { digest } from "../../log/json.ts";
import type { Commit } from "../commit.ts";
import type { Listing, Needs, State } from "../state.ts";
import { sortable } from "../time.ts";
import type { Limit } from "./charge.ts";
import { spanOf, type Window } from "./window.ts";

/** A host's own settings for big.js must not reach these sums. */
export const Decimal = Big();

/** One charge that was made, as it is needed to give it back. */
export interface Charged {
  counter: string;
  at: number;
  amount: string;
}

interface Total {
  sum: string;
  /** The time of the latest mark. */
  at: number;
}

/** A total says what it is of, as at its last charge. The limit's key may be personal, and is left out. */
export interface LabelledTotal extends Total, Pick<Limit, "id" | "window"> {
  max: string;
  tenant?: string;
  /** Of the receipt that charged it last. */
  index: number;
}

export const TOTALS = "total/";

const PAGE = 32;
const PROBE = 8;
const GUESSES = 5;

export class Counter {
  readonly name: string;

  constructor(
    readonly limit: Limit,
    private readonly tenant: string | undefined,
  ) {
    this.name = digest(JSON.stringify([tenant, limit.id, limit.key])).slice(0, 32);
  }

  needs(now: number): Needs {
    return needsOfTotal(this.name, this.limit.window, now);
  }

  /** What the window holds now. */
  used({ state, now }: Commit): Promise<Big> {
    return usedOf(state, this.name, this.limit.window, now);
  }

  /** When this much of what the window holds will have left it. */
  async timeToFree({ state, now }: Commit, excess: Big): Promise<number> {
    const { window } = this.limit;
    const span = spanOf(window, now);
    const total = await state.json<Total>(totalKey(this.name));
    // Only after the clock has stepped back can a charge stand in a later period.
    if (typeof window !== "string" && (total?.at ?? now) < span.endOf(now)) return span.endOf(now);
    const [first] = await state.list(marks(this.name, span.start, 1));
    const enough = excess.plus(first?.[1] ?? 0);

    // The last mark below `enough` is nearly always on the first page. If not, guess where it is from
    // the sums at both ends, and when guesses fail, halve the rest.
    let last = span.start;
    let [low, high] = [span.start, (total?.at ?? now) + 1];
    let [lowSum, highSum] = [0, Number(total?.sum)];
    for (let probe = low, guesses = GUESSES; low < high; guesses--) {
      const page = await state.list(marks(this.name, probe, PROBE));
      const below = page.filter(([, before]) => enough.gt(before));
      const [pageFrom, pageTo] = [Number(page[0]?.[1]), Number(page.at(-1)?.[1])];
      last = Number(below.at(-1)?.[0] ?? last);
      if (below.length === 0) [high, highSum] = [probe, pageFrom];
      else if (below.length === PROBE) [low, lowSum] = [last + 1, pageTo];
      else break;
      // Half a page early, so that the page has marks on both sides.
      const share = (enough.toNumber() - (pageTo - pageFrom) / 2 - lowSum) / (highSum - lowSum);
      const step = Math.floor((high - low) * (guesses > 0 && share < 1 ? Math.max(share, 0) : 0.5));
      probe = low + step;
    }
    return spanOf(window, last).endOf(last);
  }

  /** The commit's next receipt must be the call's decision. */
  async charge({ state, now, nextIndex: index }: Commit, amount: Big): Promise<Charged> {
    const total = await state.json<Total>(totalKey(this.name));
    const before = total?.sum ?? "0";
    // Marks must stay in order when the clock steps back.
    const at = Math.max(now, total?.at ?? now);
    if (at !== total?.at) state.set(folderOf(this.name) + sortable(at), before);
    const { id, max, window } = this.limit;
    const sum = amount.plus(before).toFixed();
    const next: LabelledTotal = {
      sum,
      at,
      id,
      max: String(max),
      window,
      tenant: this.tenant,
      index,
    };
    state.setJson(totalKey(this.name), next);
    return { counter: this.name, at, amount: amount.toFixed() };
  }
}

export function needsOfTotal(counter: string, window: Window, now: number): Required<Needs> {
  return { keys: [totalKey(counter)], listings: [marks(counter, spanOf(window, now).start, 1)] };
}

export async function usedOf(
  state: State,
  counter: string,
  window: Window,
  now: number,
): Promise<Big> {
  const total = await state.json<Total>(totalKey(counter));
  const [first] = await state.list(marks(counter, spanOf(window, now).start, 1));
  const used = new Decimal(total && first ? new Decimal(total.sum).minus(first[1]) : 0);
  // A rehearsal may read a mark that is newer than its total.
  return used.lt(0) ? new Decimal(0) : used;
}

export async function refund({ state }: Commit, { counter, at, amount }: Charged): Promise<void> {
  const total = await state.json<Total>(totalKey(counter));
  if (!total) return;
  const less = (sum: string): string => new Decimal(sum).minus(amount).toFixed();
  state.setJson(totalKey(counter), { ...total, sum: less(total.sum) });
  for (let last = at; last < total.at; ) {
    const page = await state.list(marks(counter, last + 1, PAGE));
    for (const [time, before] of page) state.set(folderOf(counter) + time, less(before));
    last = Number(page.at(-1)?.[0] ?? total.at);
  }
}

const totalKey = (counter: string): string => TOTALS + counter;
const folderOf = (counter: string): string => `mark/${counter}/`;

function marks(counter: string, from: number, limit: number): Listing {
  return { folder: folderOf(counter), from: sortable(from), limit };
}
