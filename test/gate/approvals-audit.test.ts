import { randomUUID } from "node:crypto";
import Database from "better-sqlite3";
import canonicalize from "canonicalize";
import { describe, expect, it } from "vitest";
import { HeadKeeper } from "../../src/gate/head.ts";
import { Writer } from "../../src/gate/writer.ts";
import { signer } from "../support/gate.ts";
import { bank, DAY, fate, iso, manager, START } from "./approvals-fixtures.ts";

function sql({ path }, statement, ...values) {
  const db = new Database(path);
  expect(db.prepare(statement).run(...values).changes).toBeGreaterThan(0);
  db.close();
}

function point(b, id, receipts) {
  const statement = "UPDATE state SET value = json_set(value, '$.receipts', json(?)) WHERE key = ?";
  sql(b, statement, JSON.stringify(receipts), `approval/${id}`);
}

/** Receipts 0 and 1 open a request and approve it once. Receipt 2 opens another. */
async function twoRequests(terms = {}) {
  const b = bank({ asks: [terms] });
  const [granted, pending] = [await b.grant({ n: 1 }), await b.request({ n: 2 })];
  const [opening, vote] = (await b.log()).map(({ kept, ...receipt }) => receipt);
  return { ...b, granted, pending, opening, vote };
}

describe("writing to the database approves nothing", () => {
  const voteFor = (b) => canonicalize({ ...b.vote, approval: b.pending });

  it.each([
    ["a pointer to another request's vote", (b) => point(b, b.pending, [2, 4])],
    ["pointers to the whole of another request", (b) => point(b, b.pending, [0, 1])],
    [
      "a vote that is rewritten",
      (b) => {
        sql(b, "UPDATE receipts SET receipt = ? WHERE position = 4", voteFor(b));
        point(b, b.pending, [2, 4]);
      },
    ],
    [
      "a vote that is added",
      (b) => {
        sql(b, "INSERT INTO receipts VALUES (99, zeroblob(32), ?, NULL)", voteFor(b));
        point(b, b.pending, [2, 99]);
      },
    ],
    [
      "the call's binding, moved to an approved request",
      (b) => {
        const own = "(SELECT value FROM state WHERE key = 'approval/' || ?)";
        const copy = `UPDATE state SET value = json_set(${own}, '$.receipts', json('[0,1]'))`;
        sql(b, `${copy} WHERE key = ?`, b.pending, `approval/${b.granted}`);
        sql(b, "UPDATE state SET value = json_array(?) WHERE key LIKE 'binding/%'", b.granted);
      },
    ],
  ])("with %s", async (_, write) => {
    const b = await twoRequests();
    await b.grant({ n: 3 }); // Receipts 3 and 4: a vote only counts after its request.
    write(b);
    expect(await fate(b.pay({ n: 2 }))).toBe("ask");
  });

  it("with one vote pointed at twice", async () => {
    const b = await twoRequests({ quorum: 2 });
    point(b, b.granted, [0, 1, 1, "1"]);
    expect(await fate(b.pay({ n: 1 }))).toBe("ask");
  });

  it("with details that show the approver another call", async () => {
    const b = await twoRequests();
    sql(b, "UPDATE receipts SET details = json_set(details, '$.args.n', 0) WHERE position = 2");
    expect((await b.gate.approvals.get(b.pending)).args).toBeUndefined();
    await expect(b.approve(b.pending)).rejects.toMatchObject({ refusal: "closed" });
  });
});

describe("verifyLog", () => {
  const use = ({ opening: { request, ...rest } }, more) => ({ ...rest, effect: "allow", ...more });
  const vote = (b, more) => ({ ...b.vote, approver: manager(2).id, ...more });

  it.each([
    ["already used", (b) => b.pay({ n: 1 })],
    ["rejected", (b) => b.gate.approvals.reject(b.granted, { approver: manager(2) })],
  ])("shows a call that ran because the database hid that it was %s", async (message, end) => {
    const b = await twoRequests();
    await end(b);
    await b.gate.flush();
    point(b, b.granted, [0, 1]);
    await b.pay({ n: 1 });
    expect((await b.verify()).damage.message).toContain(message);
  });

  it.each([
    ["was pending", (b) => [use(b, { approval: b.pending })]],
    ["none was requested", (b) => [use(b, { approval: undefined })]],
    ["already used", (b) => [use(b), use(b)]],
    ["already used", (b) => [use(b), use(b, { repeats: b.opening.id })]],
    ["was rejected", (b) => [vote(b, { vote: "reject" }), use(b)]],
    ["was withdrawn", (b) => [vote(b, { kind: "withdrawal" }), use(b)]],
    ["was expired", (b) => [use(b, { time: iso(START + DAY) })]],
    ["of another call", (b) => [use(b, { tool: "refund" })]],
    ["own call", (b) => [vote(b, { approver: "teller-1" })]],
    ["second vote", (b) => [b.vote]],
    [
      "needs no vote",
      (b) => [use(b, { approval: "new", request: { ...b.opening.request, quorums: [] } })],
    ],
  ])("finds the signed receipt with the fault: %s", async (message, receipts) => {
    const b = await twoRequests();
    // No gate would write these, so they are signed as a faulty writer with the key would.
    const { value } = await new Writer(b.store, new HeadKeeper(signer, []), 10_000).commit(
      (commit) =>
        receipts(b).map((r) => commit.append({ ...r, id: randomUUID(), details: undefined })),
    );
    expect(await b.verify()).toEqual({
      ok: false,
      damage: { index: value.at(-1).index, message: expect.stringContaining(message) },
    });
  });
});
