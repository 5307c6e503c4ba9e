import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { countOf, until } from "../races/race.ts";
import { AT_ONCE, delays, races } from "../races/suite.ts";
import { startPostgres } from "../support/postgres.ts";

let server;
beforeAll(async () => {
  server = await startPostgres();
});
afterAll(() => server?.stop());

describe.each([
  ["PostgreSQL", "url"],
  ["PostgreSQL through PgBouncer", "pooledUrl"],
])("%s", (_, route) => {
  const begin = races(async () => (await server.freshDatabase())[route]);

  it("fails closed while the server is down, and works again in the same processes", async () => {
    // PgBouncer holds a call while it has no server, so only the deadline ends it.
    const race = await begin({ timeoutMs: 1000 });
    const wire = { id: "approved-before" };
    await race.approve(wire);
    await race.all("load");
    await race.progress();

    for (const delay of delays(2)) {
      await sleep(delay);
      await server.restart(async () => {
        const payment = { account: "while-down", amount: 1 };
        const calls = [race.all("call", "wire", wire), race.all("call", "pay", payment)];
        expect(countOf((await Promise.all(calls)).flat())).toEqual({ failed: 2 * AT_ONCE });
      });
      await race.progress();
    }

    const runs = () => race.ledger().filter(({ args }) => args.id === wire.id).length;
    expect(runs()).toBe(0);
    await race.all("rest");
    await until("the approval ran", () => race.all("call", "wire", wire).then(runs));
    expect(race.ledger().filter(({ args }) => args.account === "while-down")).toEqual([]);
    await race.audit();
  }, 180_000);

  it("carries on when its connections are cut", async () => {
    const race = await begin();
    await race.all("load");
    await race.progress();
    const haveAllFailed = async () => Math.min(...(await race.seen("failed"))) > 0;

    for (const [cuts, delay] of delays(50).entries()) {
      if (cuts >= 8 && (await haveAllFailed())) break;
      await sleep(delay);
      expect(await server.cutConnections()).toBeGreaterThan(0);
      await race.progress();
    }

    expect(await haveAllFailed()).toBe(true);
    await race.audit();
  }, 180_000);
});
