import { readFileSync } from "node:fs";
import { inspect } from "node:util";
import pg from "pg";
import { postgresStore } from "toolwarden/postgres";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { closing, entry, race, write } from "../stores/contract.ts";
import { durable, failureOf, keys, open } from "../support/gate.ts";
import { PASSWORD, query, startPostgres } from "../support/postgres.ts";
import { cli, ROOT } from "../support/process.ts";

const DOCS = readFileSync(`${ROOT}docs/postgres.md`, "utf8");
const [GRANTS, QUERY] = [...DOCS.matchAll(/```sql\n(.*?)```/gs)].map(([, sql]) => sql);

let server;
beforeAll(async () => {
  server = await startPostgres();
  for (const role of ["app", "auditor"])
    await server.query(`CREATE ROLE ${role} LOGIN PASSWORD '${PASSWORD}'`);
});
afterAll(() => server?.stop());

const as = (role, { url }) => url.replace("owner", role);
const storeAt = (url, options) => closing(postgresStore(url, options));
function poolAt(connectionString, config) {
  const pool = new pg.Pool({ connectionString, max: 1, ...config });
  onTestFinished(() => pool.end());
  return pool;
}

describe("set-up", () => {
  it.each(["url", "pooledUrl"])("is safe for many at once, by %s", async (route) => {
    const database = await server.freshDatabase();
    await database.query(
      `ALTER DATABASE ${database.name} SET default_transaction_isolation = 'repeatable read'`,
    );
    for (const schema of ["toolwarden", "user", "public"]) {
      const stores = Array.from({ length: 12 }, () => storeAt(database[route], { schema }));
      expect(await race(stores, 1)).toBe(12);
    }
  });

  it("names the mend to a role that may not create, and needs only a schema of its own", async () => {
    const database = await server.freshDatabase();
    const store = storeAt(as("app", database), { schema: "pay" });
    await expect(store.now()).rejects.toThrow("`toolwarden migrate --print --schema pay`");
    await database.query("CREATE SCHEMA pay AUTHORIZATION app");
    expect(await race([store], 1)).toBe(1);
  });

  it("refuses a newer format, also in a process that has it open", async () => {
    const { url, query } = await server.freshDatabase();
    const store = storeAt(url);
    await store.now();
    await query("UPDATE toolwarden.store_format SET version = 2");
    await expect(write(store)).rejects.toThrow(/store format 2.*Upgrade toolwarden/);
    await expect(storeAt(url, { readOnly: true }).now()).rejects.toThrow(/store format 2/);
  });

  it("refuses another program's schema, and an encoding that loses text", async () => {
    const { url, query } = await server.freshDatabase();
    await query("CREATE TABLE receipts (total int)");
    await expect(storeAt(url, { schema: "public" }).now()).rejects.toThrow(/another program's/);
    const latin = await server.freshDatabase("TEMPLATE template0 ENCODING 'LATIN1'");
    await expect(storeAt(latin.url).now()).rejects.toThrow(/encoding is LATIN1/);
  });

  it("is done by migrate, in the schema that the URL names", async () => {
    const { url, pooledUrl } = await server.freshDatabase();
    for (const _ of [1, 2]) {
      const run = await cli(["migrate", "--store", `${pooledUrl}?toolwarden_schema=pay`]);
      expect(run).toMatchObject({ status: 0, stderr: "" });
    }
    expect(await storeAt(url, { schema: "pay", readOnly: true }).entries(0, 1)).toEqual([]);
    await expect(storeAt(url, { readOnly: true }).now()).rejects.toThrow(/There is no store/);
  });
});

it("gives each role what the docs grant it, and no more", async () => {
  const database = await server.freshDatabase();
  await database.query((await cli(["migrate", "--print"])).stdout + GRANTS);
  const [app, auditor] = [as("app", database), as("auditor", database)];
  const { gate, store } = durable([open], {
    store: postgresStore(app),
    identify: (id) => ({ principal: { id } }),
  });
  const pay = gate.wrap(() => {}, { tool: "pay" });
  await pay({ note: "erased" }, "teller-1");
  await pay({ note: "a\0b \\u0000 \\\0" }, "teller-2");
  expect(await gate.erase({ principal: "teller-1" })).toBeGreaterThan(0);
  for (const value of ["1", "2", undefined]) await write(store, { state: { a: value } });

  expect(await query(auditor, QUERY)).toEqual([
    { tool: "pay", args: null },
    { tool: "pay", args: { note: "a\ufffdb \\u0000 \\\ufffd" } },
  ]);
  const run = await cli(["audit", "verify", "--store", auditor, "--public-key", keys.publicKey]);
  expect(run).toMatchObject({ status: 0, stdout: expect.stringContaining("5 receipts") });

  const neither = [
    "UPDATE toolwarden.receipts SET receipt = ''",
    "UPDATE toolwarden.receipts SET nodes = ''",
    "UPDATE toolwarden.receipts_json SET position = 9",
    "DELETE FROM toolwarden.receipts",
    "DELETE FROM toolwarden.receipts_json",
    "TRUNCATE toolwarden.receipts",
    "DROP TABLE toolwarden.receipts",
    "UPDATE toolwarden.store_format SET version = 2",
  ];
  const appOnly = [
    "INSERT INTO toolwarden.receipts VALUES (9, '', '')",
    "UPDATE toolwarden.receipts SET details = NULL",
    "DELETE FROM toolwarden.state",
    "BEGIN; LOCK toolwarden.write_lock IN ROW SHARE MODE",
  ];
  for (const sql of neither) expect((await failureOf(query(app, sql))).code, sql).toBe("42501");
  for (const sql of [...neither, ...appOnly])
    expect((await failureOf(query(auditor, sql))).code, sql).toBe("42501");
  await expect(write(storeAt(auditor))).rejects.toThrow(/permission denied.*grants/);
});

it.each([
  ["off", "on"],
  ["local", "on"],
  ["remote_write", "on"],
  ["remote_apply", "remote_apply"],
])("commits a session's synchronous_commit of %s as %s", async (given, used) => {
  const { url, query } = await server.freshDatabase();
  const pool = poolAt(url, { options: `-c synchronous_commit=${given}` });
  const store = storeAt(pool);
  await store.now();
  await query(
    "ALTER TABLE toolwarden.receipts ADD used text DEFAULT current_setting('synchronous_commit')",
  );
  await write(store, { entries: [entry(0)] });
  expect(await query("SELECT used FROM toolwarden.receipts")).toEqual([{ used }]);
});

describe("the user's pool", () => {
  it.each([{}, { binary: true }, { pipeline: true }, { query_timeout: 20_000 }])(
    "is left open and as it was, with %o",
    async (config) => {
      const pool = poolAt((await server.freshDatabase()).url, config);
      const session = async () => (await pool.query("SELECT name, setting FROM pg_settings")).rows;
      const before = await session();
      const store = postgresStore(pool);
      await write(store, { entries: [entry(0)] });
      await failureOf(store.transact(() => Promise.reject(new Error("work failed")), 5000));
      expect(await store.entries(0, 1)).toEqual([entry(0)]);
      await store.close();
      expect(await session()).toEqual(before);
    },
  );

  it("may have any type parsers", async () => {
    const { url } = await server.freshDatabase();
    for (const id of Object.values(pg.types.builtins)) {
      for (const format of ["text", "binary"]) {
        const parser = pg.types.getTypeParser(id, format);
        pg.types.setTypeParser(id, format, () => "wrong");
        onTestFinished(() => pg.types.setTypeParser(id, format, parser));
      }
    }
    const store = storeAt(poolAt(url));
    await write(store, { entries: [entry(0)], state: { a: "1" } });
    expect([await store.entries(0, 1), await store.get(["a"])]).toEqual([[entry(0)], ["1"]]);
  });

  it("gets back a connection that came too late", async () => {
    const pool = poolAt((await server.freshDatabase()).url);
    const store = storeAt(pool);
    const taken = await pool.connect();
    await expect(store.transact(() => {}, 50)).rejects.toThrow(/within 50 ms/);
    taken.release();
    expect(await race([store], 1)).toBe(1);
  });
});

it("never quotes a password", async () => {
  const { host } = new URL(server.url);
  const cases = [
    [`postgres://app:hunter2@${host}/postgres`, /password authentication failed/],
    [`postgres://app@${host}/postgres?password=hunter2`, /password authentication failed/],
    [`postgres://${host}/hunter2@${host}/postgres`, /percent-encode/],
    [`postgres://app:hunter2@${host}x/postgres`, /malformed/],
    [`postgress://app:hunter2@${host}/postgres`, /looks like postgres:/],
    ["user=app password=hunter2", /looks like postgres:/],
  ];
  for (const [url, message] of cases) {
    const error = await failureOf((async () => storeAt(url).now())());
    expect(error.message).toMatch(message);
    expect(inspect(error, { depth: 9, showHidden: true })).not.toContain("hunter2");
  }
  for (const [url, message] of cases.slice(-2)) {
    const { status, stderr } = await cli(["audit", "checkpoint", "--store", url]);
    expect([status, stderr]).toEqual([2, expect.stringMatching(message)]);
    expect(stderr).not.toContain("hunter2");
  }
});

it("says what is wrong with its arguments", () => {
  const { url } = server;
  expect(() => postgresStore(undefined)).toThrow(/URL or a pg.Pool/);
  expect(() => postgresStore(new pg.Client(url))).toThrow(/URL or a pg.Pool/);
  expect(() => postgresStore(url, { readonly: true })).toThrow(/no option readonly/);
  for (const schema of ["", 'a"; b', "pg_x", "a".repeat(64)])
    expect(() => postgresStore(url, { schema })).toThrow(/schema's name/);
  expect(() => postgresStore(`${url}?toolwarden_schema=a`, { schema: "b" })).toThrow(/once/);
});
