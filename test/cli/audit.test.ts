import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import Database from "better-sqlite3";
import { verifyReceipt } from "toolwarden";
import { describe, expect, it, vi } from "vitest";
import { exportLog } from "../../src/audit/export.ts";
import { parseFilter } from "../../src/audit/filter.ts";
import { verifyExport, verifyProof } from "../../src/audit/offline.ts";
import { prove } from "../../src/audit/prove.ts";
import { scan } from "../../src/audit/scan.ts";
import { HeadKeeper } from "../../src/gate/head.ts";
import { Writer } from "../../src/gate/writer.ts";
import { generateKeyPair } from "../../src/index.ts";
import { HOUR, START } from "../gate/approvals-fixtures.ts";
import { keys, signer } from "../support/gate.ts";
import { cli } from "../support/process.ts";
import { day, office } from "./audit-fixtures.ts";

vi.setConfig({ testTimeout: 60_000 });
const publicKeys = [keys.publicKey];
const offline = (...args) => cli(["audit", "verify", ...args, "--public-key", keys.publicKey]);
const alter = ({ path }, statement) => new Database(path).exec(statement).close();

async function exported(b, { onWrite, ...options } = {}) {
  let text = "";
  const write = async (part) => {
    text += part;
    await onWrite?.();
  };
  const { note } = await exportLog(b.store, { format: "jsonl", filter: {}, write, ...options });
  return { note, lines: text.trimEnd().split("\n") };
}

describe("finding receipts", () => {
  it.each([
    [{ to: "2030-01-07T13:00" }, [0, 1]],
    [{ from: "2030-01-07T14:00+01:00", to: "2030-01-07" }, [2, 3, 4, 5, 6, 7]],
    [{ from: "30m", effect: "allow" }, [4, 5, 7]],
    [{ tool: "pay_out" }, [6]],
    [{ principal: "007", tenant: "north", agent: "bot" }, [6]],
    [{ principal: "teller-1", tenant: "north" }, []],
    [{ session: "s1" }, [0, 1]],
    [{ rule: "four-eyes" }, [2, 4, 5]],
    [{ reference: "tx-500", tool: "pay" }, [4, 5]],
    [{ noOutcome: true }, [7]],
  ])("by %j", async (text, indexes) => {
    const found = [];
    for await (const page of scan((await day()).store, parseFilter(text, START + HOUR), { to: 8 }))
      found.push(...page.map(({ entry }) => entry.index));
    expect(found).toEqual(indexes);
  });

  it.each([
    [{ from: "2030-02-30" }, "from must be a day"],
    [{ to: "2030-13-01" }, "to must be a day"],
    [{ from: "1d", to: "2d" }, "earlier than"],
    [{ effect: "denied" }, "one of allow, ask, deny, error"],
  ])("refuses %j", (text, message) => expect(() => parseFilter(text)).toThrow(message));

  it("lists, and leaves out a damaged row aloud", async () => {
    const b = await day();
    alter(b, "UPDATE receipts SET receipt = 'null' WHERE position = 6");
    expect(await b.json("list", "--no-outcome")).toMatchObject([{ index: 7, state: "kept" }]);
    const { stdout, ...rest } = await b.audit(["list", "--limit", "2"]);
    expect(stdout).toMatch(/^INDEX.*\n.* allow .*\n +1 .* ran +pay +teller-1 +tx-5\n$/);
    expect(rest).toEqual({ status: 1, stderr: expect.stringContaining("Receipt 6 is damaged") });
  });

  it("tells one story from any of its parts, and keeps the arguments text", async () => {
    const b = await day();
    alter(b, "UPDATE receipts SET details = '{}' WHERE position = 3");
    const names = [["5"], [(await b.log())[3].id], [b.approval], ["--reference", "tx-500"]];
    for (const name of names) {
      expect(await b.json("show", ...name)).toMatchObject({
        request: { index: 2, details: { args: { amount: 500 } } },
        votes: [{ index: 3, state: "altered" }],
        use: { index: 4 },
        outcome: { index: 5 },
      });
    }
    const { stdout } = await b.audit(["show", "2"]);
    expect(stdout).toContain(String.raw`rent \u001b[2J\u202e\nReceipt 9`);
    expect(stdout).toContain("ALTERED");
    expect((await b.audit(["show", "99"])).status).toBe(1);
    expect((await b.audit(["show", "--tool", "pay"])).stderr).toContain("Several calls match");
  });
});

describe("a proof file", () => {
  it("verifies with the public key alone, and holds details only if asked", async () => {
    const b = await day();
    const bare = JSON.parse((await b.audit(["prove", "4"])).stdout);
    expect([Object.keys(bare), verifyReceipt(bare, keys.publicKey)]).toEqual([
      ["receipt", "proof"],
      true,
    ]);
    const { stdout } = await b.audit(["prove", "4", "--details"]);
    expect(await offline(b.save(`\ufeff${stdout.replaceAll("\n", "\r\n")}`))).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/receipt 4 of 8[\s\S]*"amount":500/),
    });
    expect(await offline(b.save(stdout.replace('"amount": 500', '"amount": 5')))).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("details were changed"),
    });
  });

  it("fails with a repeated key or surplus digits, and not for its layout", async () => {
    const file = await prove((await day()).store, 4, { details: true });
    const text = JSON.stringify(file);
    const verifies = (from, to) => verifyProof(text.replace(from, to), publicKeys).ok;
    expect(verifies('"amount":500', '"amount":5,"amount":500')).toBe(false);
    expect(verifies('"effect":', '"effect":"deny","\\u0065ffect":')).toBe(false);
    expect(verifies('"amount":500', '"amount":500.00000000000000001')).toBe(false);
    expect(verifies('"amount":500', '"\\u0061mount" : 5.0E+2')).toBe(true);
    expect(verifies("{", '{"note":"a\\\\\\": 1.00000000000000001\\\\",')).toBe(true);
  });

  it("fails when changed or under another key, and is not made of a changed receipt", async () => {
    const b = await day();
    const text = JSON.stringify(await prove(b.store, 6));
    expect(verifyProof(text.replace("{", '{"args":1,'), publicKeys).unchecked).toEqual(["args"]);
    expect(verifyProof(text.replace('"deny"', '"allow"'), publicKeys).ok).toBe(false);
    expect(verifyProof(text, [generateKeyPair("example.com/test").publicKey]).ok).toBe(false);
    alter(b, "UPDATE receipts SET receipt = replace(receipt, 'deny', 'allow')");
    await expect(prove(b.store, 6)).rejects.toThrow("cannot be proved");
  });
});

describe("an export", () => {
  it("matches its checkpoint after the log has grown, however Windows saved it", async () => {
    const b = await day();
    const note = `${b.path}.note`;
    const { stdout } = await b.audit(["export", "--save-checkpoint", note]);
    await b.pay({ amount: 1 });
    await b.gate.flush();
    expect((await b.audit(["export", "--checkpoint", note])).stdout).toBe(stdout);
    expect((await b.audit(["export", "--save-checkpoint", note])).status).toBe(2);
    const windows = (text) =>
      b.save(Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le"));
    const saved = windows(readFileSync(note, "utf8"));
    const result = await offline(
      windows(stdout),
      "--checkpoint",
      saved,
      "--earlier",
      note,
      "--json",
    );
    expect(JSON.parse(result.stdout)).toMatchObject({ ok: true, size: 8, approved: 1, kept: 8 });
  });

  const edit = (at, from, to) => (lines) => lines.with(at, lines[at].replace(from, to));
  it.each([
    ["edited arguments", edit(4, ":500", ":5"), 4, "details were changed"],
    ["added arguments", edit(1, /}$/, ',"args":1}'), 1, "details were changed"],
    ["arguments given twice", edit(0, '"args"', '"args":9,"args"'), 0, "not as"],
    ["dropped details", edit(0, /,"args".*/, "}"), 0, "no erasure receipt"],
    ["an edited receipt", edit(6, "north", "south"), undefined, "not the ones"],
    ["a line left out", (lines) => lines.toSpliced(3, 1), 3, "missing"],
    ["a cut-off tail", (lines) => lines.slice(0, 6), 6, "missing"],
    ["a line added", (lines) => [...lines, lines[7]], 8, "does not cover"],
  ])("fails with %s", async (_, change, index, message) => {
    const { note, lines } = await exported(await day());
    expect(await verifyExport([change(lines)], note, { publicKeys })).toEqual({
      ok: false,
      damage: { index, message: expect.stringContaining(message) },
    });
  });

  it("verifies though calls and an erasure came while it was written", async () => {
    const b = office();
    await Promise.all(Array.from({ length: 600 }, () => b.pay({ amount: 1 })));
    const onWrite = async () => {
      await b.gate.erase({ principal: "teller-1" });
      await b.pay({ amount: 1 }, { principal: { id: "teller-2" } });
    };
    const { note, lines } = await exported(b, { onWrite });
    expect(await verifyExport([lines], note, { publicKeys })).toMatchObject({
      ok: true,
      erased: 100,
    });
  });

  it("takes filters, and keeps CSV cells text", async () => {
    const b = await day();
    await b.pay({ amount: 1 }, { tenant: "north", session: " =1+1" });
    await b.gate.flush();
    const { stdout } = await b.audit(["export", "--format", "csv", "--tenant", "north"]);
    expect(stdout).toMatch(/^\ufeffindex.*\n6,.*,'007,.*\n8,.*,' =1\+1,.*\n9,.*,ran,.*\n$/);
  });
});

it.each([
  ["under a halt", { halt: { tool: "Pay" } }, "while the halt"],
  ["after its resume", { halt: { tool: "Pay" }, resume: { tool: "pay" } }, undefined],
  ["beside a halt", { halt: { principal: "teller-2" } }, undefined],
  ["for another capability", { capability: "other" }, "of another call"],
])("verify judges a call allowed %s", async (_, { halt, resume, capability }, message) => {
  const b = office();
  await b.grant({ amount: 500 });
  if (halt) await b.gate.halt(halt);
  if (resume) await b.gate.resume(resume);
  const [{ kept, request, details, ...asked }] = await b.log();
  // No gate would write it, so it is signed as a faulty writer with the key would.
  await new Writer(b.store, new HeadKeeper(signer, []), 10_000).commit((commit) =>
    commit.append({ ...asked, id: randomUUID(), effect: "allow", capability }),
  );
  expect((await b.verify()).damage?.message).toEqual(message && expect.stringContaining(message));
});
