import { createHash, createPublicKey, verify } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import Database from "better-sqlite3";
import canonicalize from "canonicalize";
import fc from "fast-check";
import { createSigner, generateKeyPair, verifyLog, verifyReceipt } from "toolwarden";
import { describe, expect, it } from "vitest";
import { durable, failureOf, keys, open, signer } from "../support/gate.ts";

const sha = (...parts) =>
  createHash("sha256")
    .update(Buffer.concat(parts.map((part) => Buffer.from(part))))
    .digest();

/** RFC 6962 as it is written, sharing no code with ours. */
function plainRoot(entries) {
  if (entries.length === 1) return sha([0], entries[0]);
  const split = 2 ** Math.ceil(Math.log2(entries.length) - 1);
  return sha([1], plainRoot(entries.slice(0, split)), plainRoot(entries.slice(split)));
}

async function filled(calls = 5, options = {}) {
  const decisions = [];
  const made = durable([open], { onDecision: (decision) => decisions.push(decision), ...options });
  const call = made.gate.wrap(() => {}, { tool: "pay" });
  for (let n = 0; n < calls; n++) await call({ n });
  await made.gate.flush();
  const sql = (statement) => new Database(made.path).exec(statement).close();
  const checkpoint = async () => (await made.store.get(["checkpoint"]))[0];
  return { ...made, decisions, call, sql, checkpoint };
}

it("can be checked with tools that are not ours, whatever the data and the batches", async () => {
  const { gate, store, call, decisions, checkpoint } = await filled(0);
  const batches = fc.sample(fc.array(fc.jsonValue({ stringUnit: "grapheme" }), { maxLength: 12 }), {
    seed: 1,
    numRuns: 30,
  });
  for (const batch of batches) await Promise.all(batch.map((args) => call(args)));
  await gate.flush();

  const entries = await store.entries(0, 1000);
  for (const { receipt, details } of entries) {
    expect(canonicalize(JSON.parse(receipt))).toBe(receipt);
    if (details)
      expect(sha(canonicalize(JSON.parse(details))).toString("hex")).toBe(
        JSON.parse(receipt).details,
      );
  }
  const [text, line] = (await checkpoint()).split("\n\n");
  expect(text).toBe(
    `example.com/test\n${entries.length}\n${plainRoot(entries.map((entry) => entry.receipt)).toString("base64")}`,
  );
  const x = Buffer.from(keys.publicKey.slice(-44), "base64").subarray(1).toString("base64url");
  const key = createPublicKey({ key: { kty: "OKP", crv: "Ed25519", x }, format: "jwk" });
  expect(
    verify(
      null,
      Buffer.from(`${text}\n`),
      key,
      Buffer.from(line.split(" ")[2], "base64").subarray(4),
    ),
  ).toBe(true);
  expect(decisions.length).toBeGreaterThan(100);
  expect(decisions.every((decision) => verifyReceipt(decision, keys.publicKey))).toBe(true);
});

describe("a proof", () => {
  it("fails for another receipt, another key, or any one changed character", async () => {
    const { decisions } = await filled();
    const { receipt, proof } = decisions[3];
    expect(verifyReceipt({ receipt: { ...receipt, effect: "deny" }, proof }, keys.publicKey)).toBe(
      false,
    );
    expect(verifyReceipt({ receipt: decisions[2].receipt, proof }, keys.publicKey)).toBe(false);
    expect(verifyReceipt({ receipt }, keys.publicKey)).toBe(false);
    expect(verifyReceipt({ receipt, proof }, generateKeyPair("example.com/test").publicKey)).toBe(
      false,
    );
    for (let i = 0; i < proof.length; i++) {
      const changed = proof.slice(0, i) + (proof[i] === "1" ? "2" : "1") + proof.slice(i + 1);
      expect(verifyReceipt({ receipt, proof: changed }, keys.publicKey)).toBe(false);
    }
  });
});

describe("verification", () => {
  it.each([
    [
      "UPDATE receipts SET receipt = replace(receipt, 'allow', 'deny') WHERE position >= 4",
      4,
      /changed/,
    ],
    [
      "UPDATE receipts SET details = replace(details, '\"n\":1', '\"n\":9')",
      2,
      /details were changed/,
    ],
    ["UPDATE receipts SET details = '{}' WHERE position = 3", 3, /details were changed/],
    ["UPDATE receipts SET details = NULL WHERE position = 6", 6, /no erasure receipt/],
    ["UPDATE receipts SET nodes = zeroblob(64) WHERE position = 5", 5, /changed/],
    ["DELETE FROM receipts WHERE position = 3", 3, /missing/],
    ["DELETE FROM receipts WHERE position > 7", 8, /missing/],
    [
      "INSERT INTO receipts SELECT 10, nodes, receipt, details FROM receipts LIMIT 1",
      10,
      /No checkpoint covers/,
    ],
    [
      "INSERT INTO receipts SELECT -1, nodes, receipt, details FROM receipts LIMIT 1",
      -1,
      /No checkpoint covers/,
    ],
    ["UPDATE state SET value = replace(value, '\n10\n', '\n9\n')", undefined, /signature/],
    ["DELETE FROM state", undefined, /no checkpoint/],
  ])("says where the first damage is: %s", async (statement, index, message) => {
    const { sql, verify } = await filled();
    expect(await verify()).toMatchObject({ ok: true, size: 10 });
    sql(statement);
    expect(await verify()).toEqual({
      ok: false,
      damage: { index, message: expect.stringMatching(message) },
    });
  });

  it("catches a receipt whose hashes were rebuilt to match", async () => {
    const { sql, verify, store } = await filled(1);
    const [first, second] = await store.entries(0, 2);
    const forged = second.receipt.replace("ran", "failed");
    const nodes = Buffer.concat([plainRoot([forged]), plainRoot([first.receipt, forged])]);
    sql(
      `UPDATE receipts SET receipt = '${forged}', nodes = x'${nodes.toString("hex")}' WHERE position = 1`,
    );
    expect((await verify()).damage.message).toMatch(/tree was rebuilt/);
  });

  it("shows a cut-off tail or a fork only against a kept checkpoint, and the writer refuses both", async () => {
    const { gate, store, call, sql, checkpoint, path } = await filled(2);
    const early = await checkpoint();
    await call({});
    await gate.flush();
    const kept = await checkpoint();
    const against = (note) => verifyLog(store, { publicKeys: [keys.publicKey], checkpoint: note });
    expect(await against(early)).toMatchObject({ ok: true, kept: 4 });

    sql(
      `DELETE FROM receipts WHERE position > 3; UPDATE state SET value = '${early}' WHERE key = 'checkpoint'`,
    );
    expect((await against(undefined)).ok).toBe(true);
    expect((await against(kept)).damage).toEqual({
      index: 4,
      message: expect.stringMatching(/cut off/),
    });
    expect((await failureOf(call({}))).message).toMatch(/rewound/);

    const unaware = durable([open], {}, path).gate;
    for (const n of [1, 2]) await unaware.wrap(() => {}, { tool: "other" })({ n });
    await unaware.flush();
    expect((await against(kept)).damage.message).toMatch(/differ from those of the kept/);
    expect((await failureOf(call({}))).message).toMatch(/history changed/);
  });
});

describe("keys", () => {
  const next = generateKeyPair("example.com/next");
  const nextSigner = createSigner(next.privateKey);

  it("rotate while old and new processes overlap, and the origin stays", async () => {
    const old = await filled(1, { trustedKeys: [next.publicKey] });
    const slow = { ...nextSigner, sign: (bytes) => sleep(2, nextSigner.sign(bytes)) };
    const fresh = durable([open], { signer: slow, trustedKeys: [keys.publicKey] }, old.path).gate;
    const call = fresh.wrap(() => {}, { tool: "pay" });
    for (let i = 0; i < 5; i++) await Promise.all([old.call({}), call({})]);
    await old.gate.flush();
    await call({});
    await fresh.flush();
    const result = await verifyLog(old.store, { publicKeys: [next.publicKey] });
    expect(result).toMatchObject({ ok: true, origin: "example.com/test", size: 24 });
  });

  it("that are not trusted stop a writer from extending the log", async () => {
    const { path } = await filled(1);
    const stranger = durable([open], { signer: nextSigner }, path).gate.wrap(() => {}, {
      tool: "t",
    });
    expect((await failureOf(stranger({}))).message).toMatch(/not by a trusted key.*trustedKeys/);
  });

  it("say what is wrong with them, and are never quoted", () => {
    expect(createSigner(`${keys.privateKey}\r\n`).publicKey).toBe(signer.publicKey);
    expect(() => createSigner(undefined)).toThrow(/missing.*toolwarden init/);
    expect(() => createSigner(keys.publicKey)).toThrow(/private key itself/);
    expect(() => createSigner(keys.privateKey.slice(0, -2))).toThrow(
      /^The signing key is damaged[^/]*$/,
    );
    expect(() => verifyReceipt({}, keys.privateKey)).toThrow(/This is a private key/);
    expect(() => generateKeyPair("two words")).toThrow(/no spaces/);
  });
});
