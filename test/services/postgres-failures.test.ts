import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { postgresStore } from "toolwarden/postgres";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { closing, entry, hold, write, writes } from "../stores/contract.ts";
import { durable, failureOf, open, readLog } from "../support/gate.ts";
import { startPostgres } from "../support/postgres.ts";
import { proxyTo } from "./postgres-proxy.ts";

let server;
beforeAll(async () => {
  server = await startPostgres();
});
afterAll(() => server?.stop());

const until = (check) => vi.waitFor(check, { timeout: 30_000, interval: 10 });

describe.each(["url", "pooledUrl"])("by %s", (route) => {
  const freshUrl = async () => (await server.freshDatabase())[route];

  it("fails closed through crashes and cuts under load, and then works again", async () => {
    const database = await server.freshDatabase();
    // With this default, a crash would lose the last commits.
    await database.query(`ALTER DATABASE ${database.name} SET synchronous_commit = off`);
    const pool = new pg.Pool({ connectionString: database[route] });
    onTestFinished(() => pool.end());
    const gates = [database[route], pool].map((source) => ({
      ...durable([open], { store: postgresStore(source), timeoutMs: 1000 }),
      ran: [],
      failures: [],
    }));
    let next = 0;
    let isOver = false;
    const lane = async ({ gate, ran, failures }) => {
      const pay = gate.wrap(({ id }) => ran.push(id), { tool: "pay" });
      while (!isOver) await pay({ id: next++ }).catch((error) => sleep(5, failures.push(error)));
    };
    const lanes = gates.flatMap((gate) => Array.from({ length: 8 }, () => lane(gate)));
    const more = (list) =>
      Promise.all(
        gates.map((gate) => {
          const count = gate[list].length + 20;
          return until(() => expect(gate[list].length).toBeGreaterThan(count));
        }),
      );
    try {
      for (const _ of [1, 2]) {
        await more("ran");
        await server.restart(() => more("failures"));
        for (const _ of [1, 2, 3]) {
          await more("ran");
          expect(await server.cutConnections()).toBeGreaterThan(0);
        }
      }
      await more("ran");
    } finally {
      isOver = true;
      await Promise.all(lanes);
    }

    await gates[1].gate.flush();
    const log = await gates[0].log();
    const allowed = new Set(log.map(({ effect, kept }) => effect === "allow" && kept.args.id));
    const ran = gates.flatMap((gate) => gate.ran);
    expect(ran.filter((id) => !allowed.has(id))).toEqual([]);
    expect(log.filter(({ kind }) => kind === "outcome")).toHaveLength(ran.length);
    const codes = gates.flatMap(({ failures }) => failures.map(({ code }) => code));
    expect(new Set(codes)).toEqual(new Set(["GUARD_FAILED"]));
    expect((await gates[0].verify()).ok).toBe(true);
  });

  it.each([
    ["is cut", (link) => link.client.destroy()],
    ["goes silent", () => {}],
  ])("never runs the tool if the line %s before a commit's reply", async (_, lose) => {
    const proxy = await proxyTo(await freshUrl());
    const store = postgresStore(proxy.url);
    await store.now();
    const { gate, verify } = durable([open], { store, timeoutMs: 1000 });
    const execute = vi.fn();
    const pay = gate.wrap(execute, { tool: "pay" });
    proxy.onRequest = (bytes, link) => {
      if (bytes.includes("unanswered"))
        Object.assign(link, { isMute: true, onReply: () => lose(link) });
    };
    expect((await failureOf(pay({ id: "unanswered" }))).code).toBe("GUARD_FAILED");
    proxy.onRequest = undefined;
    expect((await readLog(store))[0]).toMatchObject({
      effect: "allow",
      kept: { args: { id: "unanswered" } },
    });
    await pay({ id: "next" });
    expect((await verify()).ok).toBe(true);
    expect(execute.mock.calls.map(([{ id }]) => id)).toEqual(["next"]);
  });

  // The proxy hides that the client gave up, so only the server can free the lock.
  it.each([
    ["between statements", () => 0],
    ["halfway through its writes", (bytes) => bytes.length >> 1],
  ])("takes the lock from a client that freezes %s", async (_, passed) => {
    const url = await freshUrl();
    const proxy = await proxyTo(url);
    const [frozen, other] = [proxy.url, url].map((source) => closing(postgresStore(source)));
    await frozen.now();
    const commit = await hold(frozen, { entries: [entry(0, "x".repeat(20_000))] }, 700);
    proxy.onRequest = (bytes, link) => {
      Object.assign(link, { isDeaf: true, isMute: true });
      return bytes.subarray(0, passed(bytes));
    };
    const [failure] = await Promise.all([
      failureOf(commit()),
      write(other, { entries: [entry(0)] }),
    ]);
    expect(failure.message).toMatch(/did not finish within 700 ms/);
    await until(() => expect(proxy.links[0].isClosedByClient).toBe(true));
    proxy.onRequest = undefined;
    expect(await frozen.entries(0, 9)).toEqual([entry(0)]);
  });

  it("drops the writes of work that outlasts its time", async () => {
    const store = closing(postgresStore(await freshUrl()));
    await store.now();
    const commit = await hold(store, { state: { late: "1" } }, 300);
    await write(store, { state: { next: "1" } });
    await failureOf(commit());
    expect(await store.get(["late", "next"])).toEqual([undefined, "1"]);
  });

  it("commits in two round trips, and one more for reads made together", async () => {
    const proxy = await proxyTo(await freshUrl());
    const store = closing(postgresStore(proxy.url));
    await store.now();
    proxy.onRequest = vi.fn();
    let kept;
    const work = (keys) => async (reader) => {
      kept = reader;
      await Promise.all(keys.map((key) => reader.get([key])));
      return writes({ state: { a: "1", b: undefined }, erase: [0] });
    };
    await store.transact(work(["a", "b"]), 5000, ["a", "b"]);
    expect(proxy.onRequest).toHaveBeenCalledTimes(2);
    await store.transact(work(["a", "b", "c"]), 5000, ["a"]);
    expect(proxy.onRequest).toHaveBeenCalledTimes(5);
    await expect(kept.nodes([0])).rejects.toThrow(/transaction is over/);
  });
});

it("commits nothing after a failed read, even if the work carries on", async () => {
  const store = closing(postgresStore((await server.freshDatabase()).url));
  const work = (reader) => reader.entries(0, -1).catch(() => writes({ state: { a: "1" } }));
  await expect(store.transact(work, 5000)).rejects.toThrow(/LIMIT must not be negative/);
  expect(await store.get(["a"])).toEqual([undefined]);
});

it("sets up once a server that was down at first is back", async () => {
  const store = closing(postgresStore((await server.freshDatabase()).url));
  await server.restart(() => expect(store.now()).rejects.toThrow(/ECONNREFUSED/));
  await write(store, { state: { a: "1" } });
  expect(await store.get(["a"])).toEqual(["1"]);
});
