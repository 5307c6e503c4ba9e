import type { Row, Store, StoredEntry } from "./store.ts";

/** A store for a few calls that are then thrown away, such as a policy's cases. It needs no driver. */
export function memoryStore(clock: () => number): Store {
  const log = new Map<number, StoredEntry>();
  const state = new Map<string, string>();
  let turn: Promise<unknown> = Promise.resolve();

  const store: Store = {
    get: async (keys) => keys.map((key) => state.get(key)),
    scan: async (ranges) =>
      ranges.map(({ from, to, limit }): Row[] =>
        [...state]
          .filter(([key]) => key >= from && key < to)
          .sort(([one], [other]) => (one < other ? -1 : 1))
          .slice(0, limit),
      ),
    entriesAt: async (indexes) => indexes.map((index) => log.get(index)),
    entries: async (from, limit) =>
      [...log.values()].filter(({ index }) => index >= from).slice(0, limit),
    nodes: async (indexes) => indexes.map((index) => log.get(index)?.nodes),
    transact(work) {
      const done = turn.then(async () => {
        const writes = await work(store, clock());
        if (writes.entries.some(({ index }) => log.has(index))) {
          throw new Error("The log has a receipt at that index already");
        }
        for (const entry of writes.entries) log.set(entry.index, entry);
        for (const [key, value] of writes.state) {
          if (value === undefined) state.delete(key);
          else state.set(key, value);
        }
        for (const index of writes.erase) {
          const entry = log.get(index);
          if (entry) log.set(index, { ...entry, details: null });
        }
      });
      turn = done.catch(() => {});
      return done;
    },
    now: async () => clock(),
    scrub: async () => {},
    close: async () => {},
  };
  return store;
}
