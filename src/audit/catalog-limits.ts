// Which limits are nearly spent. A sweep over every total runs in the background and keeps a few for
// each tenant; a page reads only those again.
import { setImmediate as breathe } from "node:timers/promises";
import { type LabelledTotal, needsOfTotal, TOTALS, usedOf } from "../gate/limits/counter.ts";
import { State } from "../gate/state.ts";
import type { Row, Store } from "../gate/store.ts";
import { type Scope, scopesOf } from "./catalog-scope.ts";

/** The share of a limit from which it counts as nearly spent. */
export const NEARLY = 0.7;
const KEPT = 6;
const PAGE = 200;

export interface Standing extends LabelledTotal {
  key: string;
  used: string;
  /** Used, divided by max. */
  share: number;
}

export interface Fullest {
  standings: Standing[];
  /** How many more the sweep found. */
  more: number;
  /** When the sweep began. */
  sweptAt: number;
}

export class LimitWatch {
  #last?: { at: number; byScope: Map<string, { keys: string[]; count: number }> };

  constructor(private readonly store: Store) {}

  /** Returns how many totals it read. */
  async sweep(signal: AbortSignal): Promise<number> {
    let read = 0;
    const at = await this.store.now();
    const found = new Map<string, { top: Standing[]; count: number }>();
    for (let from = TOTALS; !signal.aborted; await breathe()) {
      const [rows = []] = await this.store.scan([{ from, to: `${TOTALS}~`, limit: PAGE }]);
      for (const standing of await this.#nearlySpent(rows)) {
        for (const scope of scopesOf(standing.tenant)) {
          const { top = [], count = 0 } = found.get(scope) ?? {};
          found.set(scope, { top: fullest([...top, standing]), count: count + 1 });
        }
      }
      read += rows.length;
      from = `${rows.at(-1)?.[0]}!`;
      if (rows.length === PAGE) continue;
      const kept = [...found].map(
        ([scope, { top, count }]) => [scope, { keys: top.map(({ key }) => key), count }] as const,
      );
      this.#last = { at, byScope: new Map(kept) };
      break;
    }
    return read;
  }

  /** Nothing until the first sweep has ended. */
  async fullest(scope: Scope): Promise<Fullest | undefined> {
    if (!this.#last) return undefined;
    const { at, byScope } = this.#last;
    const { keys = [], count = 0 } = byScope.get(scope) ?? {};
    const values = await this.store.get(keys);
    const rows = keys.flatMap((key, i): Row[] => (values[i] ? [[key, values[i]]] : []));
    return {
      standings: fullest(await this.#nearlySpent(rows)),
      more: count - keys.length,
      sweptAt: at,
    };
  }

  async #nearlySpent(rows: Row[]): Promise<Standing[]> {
    const [state, now] = [new State(this.store), await this.store.now()];
    const totals = rows.map(([key, text]) => {
      const total: LabelledTotal = JSON.parse(text);
      return { ...total, key, name: key.slice(TOTALS.length) };
    });
    await state.load({
      keys: rows.map(([key]) => key),
      listings: totals.flatMap(({ name, window }) => needsOfTotal(name, window, now).listings),
    });
    const standings: Standing[] = [];
    for (const { name, ...total } of totals) {
      const used = await usedOf(state, name, total.window, now);
      const share = used.toNumber() / Number(total.max);
      if (share >= NEARLY) standings.push({ ...total, used: used.toFixed(), share });
    }
    return standings;
  }
}

function fullest(standings: Standing[]): Standing[] {
  return standings.sort((one, other) => other.share - one.share).slice(0, KEPT);
}
