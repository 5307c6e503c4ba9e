import { existsSync, readFileSync } from "node:fs";
import { policy } from "toolwarden";
import { expect, it } from "vitest";
import { HOUR, manager, START } from "../gate/approvals-fixtures.ts";
import { keys } from "../support/gate.ts";
import { office, RULES } from "./audit-fixtures.ts";

const bytesOf = ({ path }) =>
  [path, `${path}-wal`]
    .map((file) => (existsSync(file) ? readFileSync(file, "latin1") : ""))
    .join();
const keysIn = async ({ store }, folder) =>
  (await store.scan([{ from: folder, to: `${folder}~`, limit: 100 }]))[0].map(([key]) => key);

it("leaves no copy in the file while the app holds it open, and a dry run leaves all", async () => {
  const b = office({
    guards: [
      policy({
        ...RULES,
        rules: [...RULES.rules, { id: "known", deny: "send", when: "!trusted(args.to)" }],
        trust: [{ from: "find", values: "result" }],
        limits: [{ id: "calls", tools: "*", max: 99, window: "1h" }],
      }),
    ],
    tool: { key: ({ args }) => `job-${args.amount}` },
  });
  await b.pay({ amount: 1, to: [{ customer: "cust-71" }], pad: "filler ".repeat(3000) });
  await b.gate.wrap((..._) => ["cust-71"], { tool: "find" })({}, { session: "s1" });
  const large = { amount: 500, memo: "Refund for CUST-71." };
  const id = await b.request(large);
  await b.gate.approvals.reject(id, { approver: manager(), comment: "Is bankrupt" });
  await b.refused(large);
  const hashes = [];
  for (const folder of ["retry/", "trusted/", "binding/"])
    hashes.push(...(await keysIn(b, folder)));
  expect(hashes).toHaveLength(3);
  await b.pay({ amount: 2, to: "neighbour" });
  await b.gate.flush();

  const copies = [
    "cust-71",
    "CUST-71",
    "bankrupt",
    "filler",
    ...hashes.map((key) => key.slice(-32)),
  ];
  const left = () => copies.filter((copy) => bytesOf(b).includes(copy));
  const order = ["erase", "--mentions", "cust-71"];
  expect(await b.json(...order, "--dry-run")).toMatchObject({ erased: { first: [0, 4, 5, 6] } });
  expect(left()).toEqual(copies);

  expect(await b.audit(order, { TOOLWARDEN_KEY: keys.privateKey })).toEqual({
    status: 0,
    stdout: "Erased the details of 4 receipts (0, 4, 5, 6).\n",
    stderr: "",
  });
  expect(left()).toEqual([]);
  expect([bytesOf(b).includes("neighbour"), (await keysIn(b, "retry/")).length]).toEqual([true, 1]);
  expect(await b.verify()).toMatchObject({ ok: true, erased: 4 });
}, 60_000);

it("leaves no copy on pages that earlier erasures rearranged", async () => {
  const b = office();
  const customers = Array.from({ length: 12 }, (_, i) => `cust-${100 + i}`);
  const call = (i) => ({ amount: 1, to: customers[(i * 7) % 12], pad: "x".repeat((i * i) % 1500) });
  await Promise.all(Array.from({ length: 1200 }, (_, i) => b.pay(call(i))));
  for (const mentions of customers) {
    expect(await b.gate.erase({ mentions })).toBe(100);
    expect(bytesOf(b).includes(mentions), mentions).toBe(false);
  }
}, 60_000);

it("erases a rejection's comment from the denials that quote it", async () => {
  const b = office();
  const id = await b.request({ amount: 500 });
  await b.gate.approvals.reject(id, { approver: manager(), comment: "I smell fraud" });
  await b.refused({ amount: 500 });
  expect(await b.gate.erase({ principal: "manager-1" })).toBe(2);
  expect(bytesOf(b)).not.toContain("fraud");
  expect((await b.refused({ amount: 500 })).decision.reason).toBe("An approver rejected it");
  expect(await b.gate.erase({ principal: "manager-1" })).toBe(0);
});

it("takes an old request's later votes and use along", async () => {
  const b = office();
  const id = await b.request({ amount: 500 });
  b.time.now += HOUR;
  await b.approve(id);
  for (const amount of [500, 1]) await b.pay({ amount });
  expect(await b.gate.erase({ before: new Date(START + 1) })).toBe(3);
});

it.each([
  ["c-1", { "c-1": true }, "erased"],
  ["c-1", "/customers/c-1/orders", "erased"],
  ["c-1", "客户c-1的", "erased"],
  ['a"(b', 'for a"(b', "erased"],
  ["4711", 4711, "erased"],
  ["c-1", "c-12", "similar"],
  ["b@x.com", "a.b@x.com", "similar"],
  ["salt", "pepper", undefined],
])("with %j, data of %j is %s", async (mentions, data, fate) => {
  const b = office();
  await b.pay({ amount: 1, data });
  let found;
  const onProgress = (page) => (found ??= ["erased", "similar"].find((key) => page[key].length));
  await b.gate.erase({ mentions, onProgress });
  expect(found).toBe(fate);
});

it("erases nothing on a wrong call", async () => {
  const b = office();
  await b.pay({ amount: 1 });
  for (const flags of [
    [],
    ["--principal", ""],
    ["--before", "soon"],
    ["--mentions", "--dry-run"],
  ]) {
    const { status } = await b.audit(["erase", ...flags], { TOOLWARDEN_KEY: keys.privateKey });
    expect(status).toBe(2);
  }
  expect(await b.verify()).toMatchObject({ ok: true, erased: 0 });
}, 60_000);
