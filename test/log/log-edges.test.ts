// Logs and proofs that no gate would write, signed as a faulty writer with the key would sign them.
import { createHash } from "node:crypto";
import canonicalize from "canonicalize";
import { createSigner, generateKeyPair, verifyLog, verifyReceipt } from "toolwarden";
import { describe, expect, it } from "vitest";
import { keys, signer } from "../support/gate.ts";

const [ORIGIN, KEY_ID] = keys.publicKey.split("+");
const [NOW, END] = ["2030-01-07T12:00:00.000Z", "2030-01-07T13:00:00.000Z"];
const base64 = (...parts) => Buffer.concat(parts).toString("base64");
const sha = (...parts) => parts.reduce((hash, part) => hash.update(part), createHash("sha256"));
const leaf = (text) => sha("\0", text).digest();
const node = (left, right) => sha("\x01", left, right).digest();
const textOf = (receipt) =>
  typeof receipt === "string" ? receipt : canonicalize({ v: 1, time: NOW, ...receipt });

function rootOf(leaves) {
  if (leaves.length === 1) return leaves[0];
  const split = 2 ** Math.ceil(Math.log2(leaves.length) - 1);
  return node(rootOf(leaves.slice(0, split)), rootOf(leaves.slice(split)));
}

function signed(...lines) {
  const text = `${lines.join("\n")}\n`;
  const signature = base64(Buffer.from(KEY_ID, "hex"), signer.sign(Buffer.from(text)));
  return `${text}\n— ${ORIGIN} ${signature}\n`;
}

const headOf = (receipts, origin = ORIGIN) =>
  signed(origin, receipts.length, base64(rootOf(receipts.map(textOf).map(leaf))));

/** The log has `sizes[n]` receipts from the nth look at its checkpoint on. */
function verify(receipts, { checkpoint, sizes = [receipts.length] } = {}) {
  const rows = receipts.map((each, index) => ({ index, receipt: textOf(each), details: null }));
  const store = {
    get: async () => [headOf(receipts.slice(0, sizes.length > 1 ? sizes.shift() : sizes[0]))],
    entries: async (from, limit) => rows.filter(({ index }) => index >= from).slice(0, limit),
  };
  return verifyLog(store, { publicKeys: [keys.publicKey], checkpoint });
}

const call = {
  kind: "decision",
  effect: "allow",
  tool: "pay",
  principal: "teller-1",
  verdicts: [],
};
const opening = (quorums, more) => ({
  ...call,
  effect: "ask",
  approval: "a",
  request: { expires: END, quorums },
  ...more,
});
const vote = { kind: "vote", approval: "a", vote: "approve", approver: "manager-1", meets: [0] };
const use = { ...call, id: "first", approval: "a" };
const used = [opening([1]), vote, use];
const outcome = (status) => ({ kind: "outcome", decision: "first", status });
const halt = (scope, kind = "halt") => ({ kind, id: "h", scope });
const gone = { ...call, details: "00" };
const erasure = { kind: "erasure", erased: [0] };

describe("verifyLog", () => {
  it.each([
    ["canonical JSON", [textOf(call).replace("{", '{"effect":"deny",')]],
    ["canonical JSON", [{ ...call, kind: undefined }]],
    ["format 2", [{ ...call, v: 2 }]],
    ["no new id", [...used, opening([1])]],
    ["no new id", [opening([1], { approval: undefined })]],
    ["needs no vote", [opening([1, 0])]],
    ["none was requested", [{ ...call, verdicts: [{ effect: "allow" }, { effect: "ask" }] }]],
    ["never requested", [vote]],
    ["already used", [...used, { ...use, id: "second", repeats: "first", time: END }]],
    ["already used", [...used, outcome("ran"), outcome("not-started"), { ...use, id: "second" }]],
    ["lacks a field", [{ ...call, verdicts: undefined }]],
    ["the halt h stood", [halt({}), call]],
    ["the halt h stood", [halt({ tool: "pay" }), halt({}, "resume"), call]],
    ["the halt h stood", [halt({}), { ...call, effect: "deny", scope: {} }, call]],
  ])("finds the fault in the last receipt: %s (%#)", async (message, receipts) => {
    expect(await verify(receipts)).toEqual({
      ok: false,
      damage: { index: receipts.length - 1, message: expect.stringContaining(message) },
    });
  });

  it("accepts a retry before its approval expires, and a call after a resume", async () => {
    const retry = { ...use, id: "second", repeats: "first" };
    expect(await verify([...used, retry])).toMatchObject({ ok: true, approved: 2 });
    expect((await verify([halt({}), halt({}, "resume"), call])).ok).toBe(true);
  });

  it("lets only an erasure explain details that are gone", async () => {
    expect(await verify([gone, erasure])).toMatchObject({ ok: true, erased: 1 });
    expect((await verify([gone, { ...call, erased: [0] }])).damage.index).toBe(0);
  });

  it("reads on in a growing log only as far as an erasure needs", async () => {
    expect(await verify([gone, erasure], { sizes: [1, 2] })).toMatchObject({ ok: true, size: 2 });
    expect(await verify([call, call], { sizes: [1, 2] })).toMatchObject({ ok: true, size: 1 });
  });

  const [kept, root] = [headOf([call]), base64(leaf(textOf(call)))];
  const witness = `— witness ${base64(Buffer.alloc(68))}\n`;

  it("accepts its own head as the kept checkpoint, with a witness's signature", async () => {
    expect(await verify([call], { checkpoint: kept + witness })).toMatchObject({ kept: 1 });
  });

  it.each([
    ["another log", headOf([call], "example.com/other")],
    ["not a checkpoint", signed("", 1, root)],
    ["not a checkpoint", signed(ORIGIN, "01", root)],
    ["not a checkpoint", signed(ORIGIN, 1, "AAAA")],
    ["not a checkpoint", signed(ORIGIN, 1, root, "", "more")],
    ["not a signed note", ""],
    ["not a signed note", `${kept}more`],
    ["not a signed note", kept + witness.repeat(100)],
    ["not a signed note", signed(ORIGIN, 1, root, "\x1b[2J")],
    ["not a signed note", signed(ORIGIN, 1, root, "\ud800")],
    ["malformed signature", `${kept}more\n`],
    ["malformed signature", `${kept}— witness AAAA\n`],
    ["too long", signed(ORIGIN, 1, root, "x".repeat(256 * 1024))],
  ])("refuses a kept checkpoint: %s (%#)", async (message, checkpoint) => {
    expect((await verify([call], { checkpoint })).damage.message).toContain(message);
  });
});

describe("verifyReceipt", () => {
  const receipt = JSON.parse(textOf(call));
  const [own, other] = [leaf(textOf(call)), leaf("other")];
  const padded = Buffer.concat([other, Buffer.of(0)]);

  it.each([
    ["a whole path", true, ["index 1", base64(other)], 2, node(other, own)],
    ["an extra line", true, ["extra AAAA", "index 0"], 1, own],
    ["an index at the log's end", false, ["index 1"], 1, own],
    ["a path that stops short", false, ["index 0"], 2, own],
    ["a path that goes on", false, ["index 0", base64(other)], 1, node(other, own)],
    ["a hash with a byte too many", false, ["index 1", base64(padded)], 2, node(other, own)],
    ["junk in a hash", false, ["index 1", `!${base64(other)}`], 2, node(other, own)],
    ["no end in sight", false, [`extra ${"A".repeat(256 * 1024)}`, "index 0"], 1, own],
  ])("answers a proof with %s: %s", (_, expected, lines, size, root) => {
    const head = signed(ORIGIN, size, base64(root));
    const proof = ["c2sp.org/tlog-proof@v1", ...lines, "", head].join("\n");
    expect(verifyReceipt({ receipt, proof }, `${keys.publicKey}\n`)).toBe(expected);
  });

  it("refuses a public key whose id is not its own", () => {
    const renamed = `x${keys.publicKey}`;
    expect(() => verifyReceipt({ receipt }, renamed)).toThrow(/public key is damaged/);
  });
});

it("refuses a signing key whose bytes are not those that its id names", () => {
  const mixed = keys.privateKey.slice(0, -44) + generateKeyPair(ORIGIN).privateKey.slice(-44);
  expect(() => createSigner(mixed)).toThrow(/signing key is damaged/);
});
