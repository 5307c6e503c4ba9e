// What every store owes the gate.
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, it, onTestFinished, vi } from "vitest";
import { durable, failureOf, never, open } from "../support/gate.ts";

export const entry = (index, details = `{"n":${index}}`) => ({
  index,
  receipt: `{"id":"r${index}"}`,
  details,
  nodes: Buffer.from([0, 255, 92, index % 256]),
});
export const writes = ({ entries = [], state = {}, erase = [] } = {}) => ({
  entries,
  state: new Map(Object.entries(state)),
  erase,
});
export const write = (store, changes) => store.transact(async () => writes(changes), 10_000);

export function closing(store) {
  onTestFinished(() => store.close());
  return store;
}

/** Resolves once the store's lock is held, with the function that commits and frees it. */
export function hold(store, changes, timeoutMs = 30_000) {
  return new Promise((held, failed) => {
    const work = () =>
      new Promise((finish) =>
        held(() => {
          finish(writes(changes));
          return done;
        }),
      );
    const done = store.transact(work, timeoutMs);
    done.catch(failed);
  });
}

/** Adds one to a counter many times at once, from each store. Returns the counter. */
export async function race(stores, times) {
  const add = async (reader) => {
    const [n = 0] = await reader.get(["n"]);
    return writes({ state: { n: `${Number(n) + 1}` } });
  };
  const lane = async (store, i) => {
    for (let n = 0; n < times; n++) await store.transact(add, 30_000, i % 2 ? ["n"] : []);
  };
  await Promise.all(stores.map(lane));
  return Number(await stores[0].get(["n"]));
}

/** `place` makes a new, empty location, and gives a function that opens a store there. */
export function storeContract(place, { isThrownAway = false } = {}) {
  async function stores(count = 1) {
    const connect = await place();
    return Array.from({ length: count }, () => closing(connect()));
  }

  it("answers in the order asked, with gaps and repeats", async () => {
    const [store] = await stores();
    const far = entry(2 ** 40, null);
    const entries = [...Array.from({ length: 12 }, (_, i) => entry(i)), far];
    await write(store, { entries, state: { a: "1", b: "" } });
    expect(await store.get(["b", "none", "a", "b"])).toEqual(["", undefined, "1", ""]);
    const asked = [far.index, 99, 2, 2];
    const found = [far, undefined, entry(2), entry(2)];
    expect(await store.entriesAt(asked)).toEqual(found);
    expect(await store.nodes(asked)).toEqual(found.map((one) => one?.nodes));
    expect(await store.entries(8, 3)).toEqual(entries.slice(8, 11));
    expect(await store.entries(11, 9)).toEqual(entries.slice(11));
    expect(await store.entries(far.index + 1, 9)).toEqual([]);
    for (const read of ["get", "scan", "entriesAt", "nodes"])
      expect(await store[read]([])).toEqual([]);
  });

  it("keeps text exactly", async () => {
    const [store] = await stores();
    const texts = [
      "",
      "NULL",
      `'); --$1 $$ "{a,b}" \\ \\x00\n\t`,
      "é e\u0301 😀 \uffff",
      "\\u0000",
    ];
    const entries = texts.map((text, i) => ({ ...entry(i, text), receipt: text }));
    const values = [...texts, "a\0b"];
    await write(store, { entries, state: { ...values } });
    expect(await store.entries(0, 9)).toEqual(entries);
    expect(await store.get(Object.keys(values))).toEqual(values);
  });

  it("sets, deletes and scans keys as a map in byte order would", async () => {
    const [store] = await stores();
    const key = fc.string({ unit: fc.constantFrom(..."\0 -/0AB_ab~\x7f"), maxLength: 3 });
    const changes = fc.dictionary(key, fc.option(fc.string(), { nil: undefined }));
    const ranges = fc.array(fc.record({ from: key, to: key, limit: fc.nat(12) }));
    const model = new Map();
    for (const [state, asked] of fc.sample(fc.tuple(changes, ranges), { seed: 4, numRuns: 60 })) {
      await write(store, { state });
      for (const [name, value] of Object.entries(state)) model.set(name, value);
      const rows = [...model]
        .filter(([, value]) => value !== undefined)
        .sort(([a], [b]) => (a < b ? -1 : 1));
      const within = ({ from, to, limit }) =>
        rows.filter(([name]) => name >= from && name < to).slice(0, limit);
      expect(await store.scan(asked)).toEqual(asked.map(within));
    }
    expect(await store.get([...model.keys()])).toEqual([...model.values()]);
  });

  it("erases details and nothing else", async () => {
    const [store] = await stores();
    await write(store, { entries: [entry(0), entry(1)] });
    await write(store, { entries: [entry(2)], erase: [0, 2, 7] });
    await store.scrub();
    expect(await store.entries(0, 9)).toEqual([entry(0, null), entry(1), entry(2, null)]);
  });

  it("writes all or nothing, and never over a receipt", async () => {
    const [store] = await stores();
    await write(store, { entries: [entry(0)], state: { a: "1" } });
    const clash = { entries: [entry(1), entry(0, "{}")], state: { a: "2" }, erase: [0] };
    await failureOf(write(store, clash));
    const error = new Error("work failed");
    expect(await failureOf(store.transact(() => Promise.reject(error), 5000))).toBe(error);
    await write(store, { state: { b: "3" } });
    expect(await store.entries(0, 9)).toEqual([entry(0)]);
    expect(await store.get(["a", "b"])).toEqual(["1", "3"]);
  });

  it("serves reads that a transaction makes all at once", async () => {
    const [store] = await stores();
    await write(store, { entries: [entry(0)], state: { a: "1", b: "2" } });
    let seen;
    const work = async (reader) => {
      seen = await Promise.all([
        reader.get(["b", "none", "a"]),
        reader.nodes([0]).then(() => reader.get(["b"])),
        reader.scan([{ from: "b", to: "c", limit: 5 }]),
        reader.entriesAt([0]),
        reader.entries(0, 1),
      ]);
      return writes();
    };
    await store.transact(work, 5000, ["a", "none"]);
    expect(seen).toEqual([["2", undefined, "1"], ["2"], [[["b", "2"]]], [entry(0)], [entry(0)]]);
  });

  it("loses no update among writers", async () => {
    const all = await stores(3);
    expect(await race([...all, ...all], 15)).toBe(90);
  });

  it("lets readers pass a writer, and reads the clock once it has the lock", async () => {
    const [first, second] = await stores(2);
    const commit = await hold(first, { state: { a: "1" } });
    expect(await second.get(["a"])).toEqual([undefined]);
    let seen;
    const work = async (reader, now) => {
      seen = { now, values: await reader.get(["a"]) };
      return writes();
    };
    const waiting = second.transact(work, 30_000, ["a"]);
    await sleep(100);
    const before = await first.now();
    await Promise.all([commit(), waiting]);
    expect(seen.values).toEqual(["1"]);
    expect([before, seen.now].every(Number.isInteger)).toBe(true);
    expect(seen.now).toBeGreaterThanOrEqual(before);
    expect(seen.now).toBeLessThanOrEqual(Date.now());
  });

  it("carries one log for two gates", async () => {
    const gates = (await stores(2)).map((store) => durable([open], { store }));
    const calls = gates.flatMap(({ gate }) =>
      Array.from({ length: 40 }, (_, n) => gate.wrap(() => n, { tool: "pay" })({ n, text: "\0" })),
    );
    await Promise.all(calls);
    await gates[1].gate.flush();
    expect(await gates[0].log()).toHaveLength(160);
    expect((await gates[0].verify()).ok).toBe(true);
  });

  // The rest is about connections, and about data that outlives them or outgrows memory.
  if (isThrownAway) return;

  it("cuts a page of large details short, but never to nothing", async () => {
    const [store] = await stores();
    await write(store, { entries: [entry(0, "x".repeat(9 << 20)), entry(1)] });
    expect((await store.entries(0, 9)).map(({ details }) => details.length)).toEqual([9 << 20]);
  });

  it("gives up on a lock that stays taken, and works once it is free", async () => {
    const [first, second] = await stores(2);
    const commit = await hold(first);
    const work = vi.fn(never);
    expect((await failureOf(second.transact(work, 100))).message).toMatch(/lock|timeout/);
    await commit();
    await write(second, { state: { a: "1" } });
    expect(work).not.toHaveBeenCalled();
  });

  it("opens for reading only what exists, and then writes nothing", async () => {
    const connect = await place();
    const read = async () => closing(connect({ readOnly: true })).get(["a"]);
    for (const _ of [1, 2]) await expect(read()).rejects.toThrow(/There is no store/);
    await write(closing(connect()), { state: { a: "1" } });
    await failureOf(write(closing(connect({ readOnly: true })), { state: { a: "2" } }));
    expect(await read()).toEqual(["1"]);
  });

  it("finishes a transaction before it closes", async () => {
    const [first, second] = await stores(2);
    await Promise.all([write(first, { state: { a: "1" } }), first.close()]);
    await failureOf(first.get(["a"]));
    expect(await second.get(["a"])).toEqual(["1"]);
  });
}
