import { expect, test, vi } from "vitest";
import { altered } from "../support/gate.ts";
import { bank, LOCAL, manager, open, signedIn } from "./fixtures.ts";

test.each([
  ["a manager of its tenant", manager(1, { tenant: "acme" }), true],
  ["a manager of another tenant", manager(1, { tenant: "other" }), false],
  ["a manager with no tenant", manager(1), false],
  ["a manager who reads all tenants", manager(1, { allTenants: true }), false],
  ["an auditor", { id: "auditor-1", roles: ["auditor"], tenant: "acme" }, false],
  ["its principal, in capitals", manager(1, { id: "TELLER-1", tenant: "acme" }), false],
])("whether %s sees and decides a request", async (_, person, may) => {
  const { store, ask, gate } = bank();
  const id = await ask({ to: "acct-77" }, { tenant: "acme" });
  const guest = await signedIn(open(store), person);
  for (const path of ["/", `/requests/${id}`, `/requests/${id}/text`]) {
    expect((await guest.get(path)).body.includes("acct-77")).toBe(may);
  }
  expect((await guest.post(`/requests/${id}`, { vote: "approve" })).status).toBe(may ? 303 : 404);
  expect((await gate.approvals.get(id)).votes).toHaveLength(may ? 1 : 0);
});

test("a vote needs our origin, the voter's own token, and a body of a sane size", async () => {
  const { store, ask, gate } = bank();
  const id = await ask();
  const app = open(store);
  const guest = await signedIn(app, manager(1));
  const [, token] = /name="token" value="(.+?)"/.exec(
    (await (await signedIn(app, manager(2))).get("/")).body,
  );
  const posts = [
    [403, {}, {}],
    [403, {}, { origin: "null" }],
    [403, {}, { origin: "http://127.0.0.1:4781" }],
    [403, { token: "" }],
    [403, { token }],
    [400, { vote: "withdraw" }],
    [400, { comment: "x".repeat(10_001) }],
    [413, { comment: "x".repeat(200_000) }],
  ];
  for (const [status, fields, headers = { origin: LOCAL }] of posts) {
    const answer = await guest.post(`/requests/${id}`, { vote: "approve", ...fields }, headers);
    expect(answer.status).toBe(status);
  }
  expect((await gate.approvals.get(id)).votes).toEqual([]);
});

test("a vote that is not taken says why, and gives the comment back", async () => {
  const { store, ask } = bank();
  const path = `/requests/${await ask()}`;
  const onApproval = vi.fn();
  const transact = vi.fn(store.transact.bind(store));
  const app = open(altered(store, { transact }), { onApproval });
  const [one, two] = [await signedIn(app, manager(1)), await signedIn(app, manager(2))];
  const ballot = { vote: "reject", comment: "Not <today>" };
  const kept = "Not &lt;today&gt;</textarea>";

  transact.mockRejectedValueOnce(new Error("away"));
  expect(await one.post(path, ballot)).toMatchObject({
    status: 503,
    body: expect.stringContaining(kept),
  });
  const doubleClick = await Promise.all([one.post(path, ballot), one.post(path, ballot)]);
  expect(doubleClick).toMatchObject([{ status: 303 }, { status: 303 }]);
  const late = await two.post(path, ballot);
  expect(late).toMatchObject({ status: 409, body: expect.stringContaining(kept) });
  expect(late.body).toContain("it is rejected");
  expect(onApproval.mock.calls).toMatchObject([[{ status: "rejected" }]]);
});

const nested = (depth, key, inner) => (depth ? { [key]: nested(depth - 1, key, inner) } : inner);

test.each([
  ["a long text", `${"x".repeat(4_000_000)}END`],
  ["invisible characters", `${"\u200bx".repeat(200_000)}END`],
  ["a long list", [...Array(100_000).fill(1), "END"]],
  ["long paths", nested(90, "k".repeat(1500), [...Array(800).fill(1), "END"])],
])("padding with %s hides no amount, is owned up to, and can be read", async (_, a) => {
  const { store, ask } = bank();
  const path = `/requests/${await ask({ a, z: 987654321 })}`;
  const guest = await signedIn(open(store), manager(1));
  const { body } = await guest.get(path);
  expect(body.length).toBeLessThan(1_000_000);
  expect(body).toContain(">987654321<");
  expect(body).toMatch(/too large to show whole.*not shown here/s);
  const whole = await guest.get(`${path}/text`);
  expect(whole.headers.get("content-type")).toMatch(/^text\/plain/);
  expect(whole.body).toContain('END"');
});

test("a masked argument is owned up to beside the buttons", async () => {
  const { store, ask } = bank();
  const guest = await signedIn(open(store), manager(1));
  const form = async (args) =>
    (await guest.get(`/requests/${await ask(args)}`)).body.split('id="decision"')[1];
  expect(await form({ to: [{ password: "a long one" }] })).toContain("you cannot check them");
  expect(await form({ to: "acct-1" })).not.toContain("you cannot check them");
});

test("the gate says where an approver stands, under any spelling of their id", async () => {
  const { gate, ask } = bank();
  const id = await ask({ amount: 1 }, { tenant: "acme" });
  const [first, second, third] = [1, 2, 3].map((n) => manager(n, { tenant: "acme" }));
  const get = (approver) => gate.approvals.get(id, { approver });
  for (const other of [manager(1), { ...first, roles: [] }, { ...first, id: "Teller-1" }]) {
    expect(await get(other)).toBeUndefined();
  }
  await expect(get(undefined)).rejects.toThrow(TypeError);
  for (const approver of [first, second]) await gate.approvals.approve(id, { approver });
  expect((await get({ ...first, id: "MANAGER-1", roles: [] })).standing).toEqual({
    hasVoted: true,
    mayApprove: false,
    mayReject: false,
  });
  expect((await get(third)).standing).toEqual({
    hasVoted: false,
    mayApprove: false,
    mayReject: true,
  });
});

test("a call of ordinary size is shown whole, however uneven or deep", async () => {
  const { store, ask } = bank();
  const lines = Array.from({ length: 150 }, (_, n) => ({ n, item: `item-${n}`, price: 1 }));
  const id = await ask({ lines, body: "word\n".repeat(4000), deep: nested(60, "k", "bottom") });
  const { body } = await (await signedIn(open(store), manager(1))).get(`/requests/${id}`);
  expect(body).toMatch(/bottom.*item-149/s);
  expect(body).not.toContain("not shown");
});

test("the inbox says when there is more, and the audit pages need their role", async () => {
  const { store, ask } = bank();
  await Promise.all(Array.from({ length: 101 }, (_, amount) => ask({ amount })));
  const guest = await signedIn(open(store), manager(1));
  expect((await guest.get("/")).body).toContain("More than 100 requests");
  for (const path of ["/audit", "/audit/", "/audit/overview"]) {
    expect((await guest.get(path)).status).toBe(403);
  }
});
