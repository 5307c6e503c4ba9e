import fc from "fast-check";
import { createSigner, verifyLog, verifyReceipt } from "toolwarden";
import { expect, test } from "vitest";
import { exportLog } from "../../src/audit/export.ts";
import { FilterError, parseFilter } from "../../src/audit/filter.ts";
import { verifyExport, verifyProof } from "../../src/audit/offline.ts";
import { day } from "../cli/audit-fixtures.ts";
import { altered, durable, keys, open } from "../support/gate.ts";
import { attempt, damaged, damagedJson, fuzz } from "./fuzz.ts";

const publicKeys = [keys.publicKey];

async function decided() {
  const decisions = [];
  const app = durable([open], { onDecision: (decision) => decisions.push(decision) });
  const pay = app.gate.wrap((_) => {}, { tool: "pay" });
  for (let i = 0; i < 3; i++) await pay({ i });
  await app.gate.flush();
  const [note] = await app.store.get(["checkpoint"]);
  return { ...app, note, decision: decisions[2] };
}

test("a damaged key is refused, and never quoted", async () => {
  const { decision } = await decided();
  await fuzz(300, damaged(keys.privateKey, keys.publicKey), async (text) => {
    for (const [key, use] of [
      [keys.privateKey, () => createSigner(text)],
      [keys.publicKey, () => verifyReceipt(decision, text)],
    ]) {
      const { error } = await attempt(use);
      expect(error?.code).toBe(text.trim() === key ? undefined : "LOG_FORMAT");
      expect(String(error)).not.toContain(keys.privateKey.slice(-20, -10));
    }
  });
});

test("a checkpoint verifies only with its own text and signature", async () => {
  const { store, note } = await decided();
  const [text, signature] = note.split("\n\n");
  await fuzz(300, damaged(note), async (checkpoint) => {
    const kept = await verifyLog(store, { publicKeys, checkpoint });
    const own = await verifyLog(altered(store, { get: async () => [checkpoint] }), { publicKeys });
    expect(own.ok).toBe(kept.ok);
    if (kept.ok) expect(checkpoint).toSatisfy((c) => c.startsWith(text) && c.includes(signature));
  });
});

test("a damaged proof or proof file proves nothing else", async () => {
  const { decision } = await decided();
  await fuzz(300, damaged(decision.proof), (proof) => {
    const isProven = verifyReceipt({ ...decision, proof }, publicKeys);
    if (isProven) expect(proof).toContain(decision.proof);
  });
  await fuzz(300, damagedJson({ ...decision, details: { args: {} } }, decision), (text) => {
    const result = verifyProof(text, publicKeys);
    if (result.ok) expect([result.receipt, result.details]).toEqual([decision.receipt, undefined]);
  });
});

// What `audit verify` and the filter flags call. A process for each case would take minutes.
test("an export verifies only as it was written", async () => {
  const { store, gate } = await day();
  await gate.flush();
  const parts = [];
  const write = async (text) => void parts.push(text);
  const { note } = await exportLog(store, { format: "jsonl", filter: {}, write });
  const lines = parts.join("").trimEnd().split("\n");
  const verify = (all) => verifyExport(ReadableStream.from([all]), note, { publicKeys });
  expect((await verify(lines)).ok).toBe(true);

  const changes = lines.map((line, i) => fc.tuple(fc.constant(i), damagedJson(JSON.parse(line))));
  await fuzz(400, fc.oneof(...changes), async ([i, line]) => {
    expect((await verify(lines.with(i, line))).ok).toBe(line === lines[i]);
  });
});

test("an audit filter gives real times, or names its field", async () => {
  const time = damaged("2030-01-07", "2030-01-07T09:30:00.5+01:00", "1h30m");
  const fields = { from: time, to: time, effect: damaged("deny"), tool: damaged("pay") };
  await fuzz(500, fc.record(fields, { requiredKeys: [] }), async (text) => {
    const { value, error } = await attempt(() => parseFilter(text));
    if (error) return expect(error).toBeInstanceOf(FilterError);
    for (const end of ["from", "to"]) {
      if (text[end]) expect(new Date(value[end]).getTime()).not.toBeNaN();
    }
  });
});
