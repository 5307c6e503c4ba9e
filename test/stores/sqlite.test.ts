import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Database from "better-sqlite3";
import { sqliteStore } from "toolwarden/sqlite";
import { describe, expect, it, vi } from "vitest";
import { durable, failureOf, keys, open, scratch } from "../support/gate.ts";
import { start } from "../support/process.ts";

const load = (args, options) =>
  start("test/support/load.ts", args, { env: { TOOLWARDEN_KEY: keys.privateKey }, ...options });

/** Every call that ran has its receipt, and the log verifies. Returns how many ran. */
async function accountFor(path, runs) {
  const ran = runs.flatMap(({ stdout }) => stdout.split("\n").slice(0, -1));
  const { log, verify } = durable([open], {}, path);
  const recorded = new Set(
    (await log()).filter(({ effect }) => effect === "allow").map(({ kept }) => kept.args.id),
  );
  expect(ran.filter((id) => !recorded.has(id))).toEqual([]);
  expect((await verify()).ok).toBe(true);
  return ran.length;
}

describe("the file", () => {
  it("is in WAL mode, readable by its owner only, and open to SQL", async () => {
    const path = join(scratch(), "warden.db");
    writeFileSync(path, "", { mode: 0o644 });
    await durable([open], {}, path).gate.wrap(() => {}, { tool: "pay" })({ amount: 7 });
    for (const suffix of ["", "-wal", "-shm"])
      expect(statSync(path + suffix).mode & 0o777).toBe(0o600);
    const db = new Database(path);
    expect(db.pragma("journal_mode", { simple: true })).toBe("wal");
    expect(
      db
        .prepare(
          "SELECT details ->> '$.args.amount' FROM receipts WHERE receipt ->> 'tool' = 'pay'",
        )
        .pluck()
        .all(),
    ).toEqual([7]);
    db.close();
  });

  it("of a newer format is refused by name, also by a process that has it open", async () => {
    const { path, gate } = durable();
    new Database(path).exec("PRAGMA user_version = 2").close();
    expect(() => sqliteStore(path)).toThrow(/store format 2.*Upgrade toolwarden/);
    expect((await failureOf(gate.wrap(() => {}, { tool: "t" })({}))).message).toMatch(
      /store format 2/,
    );
  });

  it("of another program is refused and left as it was", () => {
    const [database, text] = ["app.db", "notes.txt"].map((name) => join(scratch(), name));
    new Database(database).exec("CREATE TABLE users (id)").close();
    writeFileSync(text, "not a database, but somebody's notes");
    const before = readFileSync(database);
    expect(() => sqliteStore(database)).toThrow(/another program's database/);
    expect(() => sqliteStore(text)).toThrow(/notes.txt: file is not a database/);
    expect(() => sqliteStore("")).toThrow(/needs the path/);
    expect(readFileSync(database)).toEqual(before);
  });
});

it("waits for a lock without blocking the event loop", async () => {
  const { gate, path } = durable();
  const other = new Database(path).exec("BEGIN IMMEDIATE");
  const execute = vi.fn();
  const call = gate.wrap(execute, { tool: "t" })({});
  await sleep(30);
  expect(execute).not.toHaveBeenCalled();
  other.exec("COMMIT").close();
  await call;
  expect(execute).toHaveBeenCalledOnce();
});

it("serves several processes that create and fill one file at once", async () => {
  const path = join(scratch(), "warden.db");
  const runs = await Promise.all([1, 2, 3, 4].map(() => load([path, "300"]).done));
  expect(runs.map(({ stderr }) => stderr)).toEqual(["", "", "", ""]);
  expect(await accountFor(path, runs)).toBe(1200);
  expect(await durable([open], {}, path).log()).toHaveLength(2400);
});

it("has a receipt for every call that ran before kill -9", async () => {
  const path = join(scratch(), "warden.db");
  const runs = [];
  for (const delay of [0, 13, 47]) {
    const pair = [load([path, "200000"]), load([path, "200000"])];
    await vi.waitFor(() => expect(pair[0].output.stdout).not.toBe(""), {
      timeout: 30_000,
      interval: 5,
    });
    await sleep(delay);
    for (const { child } of pair) child.kill("SIGKILL");
    runs.push(...(await Promise.all(pair.map(({ done }) => done))));
  }
  expect(runs.map(({ status }) => status)).toEqual(Array(6).fill(null));
  expect(await accountFor(path, runs)).toBeGreaterThan(0);
});

it("runs nothing once the disk takes no more", async () => {
  const path = join(scratch(), "warden.db");
  // A limit on file size fails writes as a full disk does, and needs no root.
  const run = await load([path, "200", "20000"], { shell: 'ulimit -f 2000; exec "$@"' }).done;
  const refused = run.stderr.split("\n").filter((line) => line.startsWith("store "));
  expect(refused.length).toBeGreaterThan(50);
  expect(await accountFor(path, [run])).toBe(200 - refused.length);
});
