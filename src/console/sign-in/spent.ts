// Links that are used and sign-ins that are ended, marked in the store for every instance to see.
import { DEFAULT_TIMEOUT_MS } from "../../gate/options.ts";
import type { Store } from "../../gate/store.ts";
import { sortable } from "../../gate/time.ts";

export interface Ticket {
  id: string;
  /** Epoch milliseconds. */
  expires: number;
}

const FOLDER = "console/spent/";
/** Marks outlive their tickets, for an instance whose clock lags. */
const GRACE_MS = 24 * 3_600_000;

export class Spent {
  /** Deleting a row must not bring a ticket back, at least in this process. */
  readonly #seen = new Set<string>();

  constructor(private readonly store: Store) {}

  async has(ticket: Ticket): Promise<boolean> {
    const key = keyOf(ticket);
    return this.#seen.has(key) || (await this.store.get([key]))[0] !== undefined;
  }

  /** True for the one caller that spends it. */
  async spend(ticket: Ticket): Promise<boolean> {
    const key = keyOf(ticket);
    const stale = FOLDER + sortable(Date.now() - GRACE_MS);
    let isFirst = false;
    await this.store.transact(async (reader) => {
      const [mark] = await reader.get([key]);
      const [old = []] = await reader.scan([{ from: FOLDER, to: stale, limit: 100 }]);
      isFirst = mark === undefined && !this.#seen.has(key);
      const state = new Map<string, string | undefined>(old.map(([name]) => [name, undefined]));
      return { entries: [], state: state.set(key, "true"), erase: [] };
    }, DEFAULT_TIMEOUT_MS);
    for (const name of this.#seen) if (name < stale) this.#seen.delete(name);
    this.#seen.add(key);
    return isFirst;
  }
}

function keyOf({ id, expires }: Ticket): string {
  return `${FOLDER}${sortable(expires)}-${id}`;
}
