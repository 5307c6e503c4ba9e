// A list remembers which receipts it has proven. That must never let in one that the head leaves out.
import { copyFileSync } from "node:fs";
import Database from "better-sqlite3";
import { ask } from "toolwarden";
import { expect, it } from "vitest";
import { durable, failureOf } from "../support/gate.ts";

const guards = [{ name: "asks", check: () => ask() }];
const options = { identify: () => ({ principal: { id: "teller-1" } }) };
const pending = async (gate) =>
  (await gate.approvals.list({ status: "pending" })).map(({ args }) => args.id).sort();

async function request(gate, ...ids) {
  for (const id of ids) await failureOf(gate.wrap(() => {}, { tool: "wire" })({ id }));
}

function sql(path, text) {
  new Database(path).exec(text).close();
}

it("drops a remembered receipt whose row is edited", async () => {
  const { gate, path } = durable(guards, options);
  await request(gate, 0, 1, 2, 3, 4, 5);
  expect(await pending(gate)).toEqual([0, 1, 2, 3, 4, 5]);
  await request(gate, 6);
  sql(path, "UPDATE receipts SET receipt = replace(receipt, 'wire', 'look') WHERE position = 2");
  expect(await pending(gate)).toEqual([0, 1, 3, 4, 5, 6]);
});

it.each([
  ["as long", [7]],
  ["longer", [7, 8]],
])("drops a remembered receipt under another history's head that is %s", async (_, others) => {
  const first = durable(guards, options);
  await request(first.gate, 0, 1, 2, 3, 4);
  await first.gate.close();
  const { path } = first;
  copyFileSync(path, `${path}.fork`);
  await request(durable(guards, options, `${path}.fork`).gate, ...others);
  const { gate } = durable(guards, options, path);
  await request(gate, 5);
  expect(await pending(gate)).toEqual([0, 1, 2, 3, 4, 5]);

  sql(
    path,
    `ATTACH '${path}.fork' AS fork;
    INSERT INTO receipts SELECT * FROM fork.receipts WHERE position > 5;
    UPDATE receipts SET nodes = (SELECT nodes FROM fork.receipts WHERE position = 5) WHERE position = 5;
    REPLACE INTO state SELECT * FROM fork.state WHERE key = 'checkpoint'`,
  );
  expect(await pending(gate)).toEqual([0, 1, 2, 3, 4]);
});
