// What a gate does with a store that was changed behind its back.
import { copyFileSync } from "node:fs";
import Database from "better-sqlite3";
import { describe, expect, it } from "vitest";
import { signer } from "../support/gate.ts";
import { bank } from "./approvals-fixtures.ts";

function sql({ path }, text) {
  new Database(path).exec(text).close();
}

const noteOf = async ({ gate, store }) =>
  gate.flush().then(async () => (await store.get(["checkpoint"]))[0]);
const putNote = (b, note) => sql(b, `UPDATE state SET value = '${note}' WHERE key = 'checkpoint'`);

describe("a gate signs nothing on top of", () => {
  it.each([
    ["zeroblob(64)", /hashes miss its checkpoint/],
    ["zeroblob(32)", /hashes at receipt 1 are missing/],
  ])("hashes that were set to %s before it started", async (nodes, message) => {
    const b = bank();
    await b.pay({});
    await b.gate.flush();
    sql(b, `UPDATE receipts SET nodes = ${nodes} WHERE position = 1`);
    expect((await bank({ beside: b }).refused()).message).toMatch(message);
  });

  it("a log that lacks only its own last commit", async () => {
    const b = bank({ asks: [{}] });
    await b.request();
    const early = await noteOf(b);
    await b.gate.halt();
    sql(b, "DELETE FROM receipts WHERE position = 1; DELETE FROM state WHERE key = 'halts'");
    putNote(b, early);
    expect((await b.refused()).message).toMatch(/rewound/);
  });

  it("its own tree under another origin", async () => {
    const b = bank();
    await b.pay({});
    const [text, line] = (await noteOf(b)).split("\n\n");
    const [dash, name, encoded] = line.split(" ");
    const signed = Buffer.from(encoded, "base64");
    signed.set(signer.sign(Buffer.from(`other.${text}\n`)), 4);
    putNote(b, `other.${text}\n\n${dash} ${name} ${signed.toString("base64")}\n`);
    expect((await b.refused()).message).toMatch(/replaced/);
  });
});

it("lists no remembered request under another history's head, though its old hashes are there", async () => {
  const first = bank({ asks: [{}] });
  for (const n of [0, 1, 2, 3, 4]) await first.request({ n });
  await first.gate.close();
  const fork = { ...first, path: `${first.path}.fork` };
  copyFileSync(first.path, fork.path);
  const [b, other] = [first, fork].map((beside) => bank({ asks: [{}], beside }));
  for (const n of [6, 7]) await other.request({ n });
  const id = await b.request({ n: 5 });
  const listed = async () => (await b.gate.approvals.list()).map((each) => each.id);
  expect(await listed()).toContain(id);

  sql(
    b,
    `ATTACH '${fork.path}' AS f; INSERT INTO receipts SELECT * FROM f.receipts WHERE position = 6`,
  );
  putNote(b, await noteOf(other));
  expect(await listed()).not.toContain(id);
});

it("leaves no receipt of a halt that it has no room for, and can still halt everything", async () => {
  const b = bank();
  const halts = Array.from({ length: 10_000 }, (_, n) => ({ id: "h", scope: { agent: `a${n}` } }));
  sql(b, `INSERT INTO state VALUES ('halts', '${JSON.stringify(halts)}')`);
  await expect(b.gate.halt({ tool: "pay" })).rejects.toThrow(/Resume some/);
  expect(await b.gate.halt()).toBe(true);
  expect((await b.log()).map(({ scope }) => scope)).toEqual([{}]);
});
