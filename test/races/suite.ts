// What must hold on every store when real processes share it.
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { afterAll, beforeAll, expect, it } from "vitest";
import { scratch } from "../support/gate.ts";
import { allowedIn, countOf, openRace, startWorker } from "./race.ts";

const WORKERS = 4;
/** Each of four workers calls from three lanes. */
export const AT_ONCE = 12;

export const delays = (numRuns) => fc.sample(fc.nat(60), { seed: 4, numRuns, unbiased: true });

/** `locate` gives a new, empty store. Returns the way to start a race, for a store's own tests. */
export function races(locate) {
  const workers = [];
  const everStarted = [];
  const hire = () => everStarted[everStarted.push(startWorker()) - 1];
  beforeAll(() => {
    workers.push(...Array.from({ length: WORKERS }, hire));
  });
  afterAll(() => Promise.all(everStarted.map((worker) => worker.kill())));

  async function begin(options) {
    const folder = scratch();
    return openRace(workers, { folder, location: await locate(folder), ...options });
  }

  it("lets exactly 142 calls of 7 through a limit of 1,000", async () => {
    const race = await begin();
    const payment = { account: "shared", amount: 7 };
    // In rounds, so that no process can take it all before the others wake.
    const outcomes = [];
    for (let round = 0; round < 5; round++)
      outcomes.push(...(await race.all("call", "pay", payment, 4)));

    expect(countOf(outcomes)).toEqual({ ran: 142, limits: 98 });
    expect(race.ledger()).toHaveLength(142);
    expect(await race.gate.limits({ tool: "pay", args: payment })).toMatchObject([{ used: 994 }]);
    await race.audit();
  });

  it("runs an approval that all race for exactly once", async () => {
    const race = await begin();
    const wires = Array.from({ length: 20 }, (_, i) => ({ id: `wire-${i}` }));
    for (const wire of wires) {
      await race.approve(wire);
      expect(countOf(await race.all("call", "wire", wire))).toEqual({ ran: 1, ask: AT_ONCE - 1 });
    }

    expect(race.ledger().map(({ args }) => args)).toEqual(wires);
    // Those who lost share one new request.
    expect(await race.gate.approvals.list({ status: "pending" })).toHaveLength(wires.length);
    await race.audit();
  });

  it("stops every process from its next commit when one halts", async () => {
    const race = await begin();
    const wire = { id: "approved-before" };
    await race.approve(wire);
    await race.all("load");
    await race.progress();

    expect(await workers[0].send("halt")).toBe(true);
    expect(countOf(await race.all("call", "wire", wire))).toEqual({ halt: AT_ONCE });
    const payment = { account: "untouched", amount: 1 };
    expect(countOf(await race.all("call", "pay", payment))).toEqual({ halt: AT_ONCE });
    expect(await workers[1].send("resume")).toBe(true);
    expect(countOf(await race.all("call", "wire", wire))).toEqual({ ran: 1, ask: AT_ONCE - 1 });
    await race.progress();

    const log = await race.audit();
    const [from, to] = ["halt", "resume"].map((name) => log.findIndex(({ kind }) => kind === name));
    const effects = log.slice(from, to).flatMap(({ effect }) => effect ?? []);
    expect(new Set(effects)).toEqual(new Set(["deny"]));
  });

  it("loses no receipt, and passes no limit or approval, under kill -9", async () => {
    const race = await begin();
    const hasUnsettled = (log) => allowedIn(log).some(({ status }) => !status);
    let killed = 0;
    for (const delay of delays(20)) {
      const successor = hire();
      await successor.send("seen");
      await race.all("load");
      await race.progress();
      await sleep(delay);
      await race.replace(killed++ % WORKERS, successor);
      await race.progress();
      await race.all("rest");
      // An allowed call with no outcome shows that a kill landed in the middle of one.
      if (killed >= WORKERS && hasUnsettled(await race.log())) break;
    }

    expect(Math.max(...(await race.seen("limits")))).toBeGreaterThan(0);
    expect(await race.seen("failed")).toEqual(Array(WORKERS).fill(0));
    expect(hasUnsettled(await race.audit())).toBe(true);
  }, 180_000);

  return begin;
}
