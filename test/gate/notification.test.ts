import { allow, ask, describeApproval } from "toolwarden";
import { testGate } from "toolwarden/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { failureOf, never } from "../support/gate.ts";
import { start } from "../support/process.ts";

const principal = { id: "teller-1" };
const vote = (id) => ({ approver: { id } });

function setUp(onApproval, terms = {}, options = {}) {
  const asks = { name: "asks", check: ({ args }) => (args.free ? allow() : ask(terms)) };
  const gate = testGate([asks], { identify: () => ({ principal }), onApproval, ...options });
  onTestFinished(() => gate.close());
  const pay = gate.wrap(() => "paid", { tool: "pay" });
  return { gate, pay, open: async (args) => (await failureOf(pay(args))).approval.id };
}

test("the hook hears once of each opening and each end", async () => {
  const heard = [];
  const { gate, pay, open } = setUp(({ args, status }) => heard.push(`${args.n} ${status}`), {
    quorum: 2,
  });
  const ids = [await open({ n: 0 }), await open({ n: 1 }), await open({ n: 2 })];
  await open({ n: 0 });
  await pay({ free: true });
  await gate.preview({ tool: "pay", args: { n: 3 }, principal });
  await gate.approvals.approve(ids[0], vote("manager-1"));
  await gate.approvals.approve(ids[0], vote("manager-2"));
  await gate.approvals.reject(ids[1], vote("manager-1"));
  await gate.approvals.withdraw(ids[2], { principal });
  await failureOf(gate.approvals.approve(ids[1], vote("manager-2")));
  await pay({ n: 0 });
  expect(heard).toEqual([
    "0 pending",
    "1 pending",
    "2 pending",
    "0 approved",
    "1 rejected",
    "2 withdrawn",
  ]);
});

test("it hears of an expiry by the store's clock, and not of one that was decided", async () => {
  const heard = [];
  const { gate, open } = setUp(({ args, status }) => heard.push(`${args.n} ${status}`), {
    expiresIn: "20ms",
  });
  await gate.approvals.reject(await open({ n: 0 }), vote("manager-1"));
  await open({ n: 1 });
  gate.clock.advance("20ms");
  await vi.waitFor(() => expect(heard).toContain("1 expired"), 10_000);
  expect(heard).toEqual(["0 pending", "0 rejected", "1 pending", "1 expired"]);
});

test.each([
  ["throws", ({ args }) => Promise.reject(new Error(args.memo))],
  ["hangs", never],
  [
    "edits the request and throws",
    (approval) => Object.assign(approval, { status: "approved" }).no.such,
  ],
])("a hook that %s neither loses nor grants an approval", async (_, hook) => {
  const { gate, pay, open } = setUp(hook, {}, { timeoutMs: 500 });
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  const id = await open({ memo: "private" });
  await gate.flush();
  expect(warn.mock.lastCall[0].message).toBe(
    `onApproval failed or hung for request ${id}, which is pending`,
  );
  expect(await open({ memo: "private" })).toBe(id);
  await gate.approvals.approve(id, vote("manager-1"));
  expect(await pay({ memo: "private" })).toBe("paid");
});

test("the text of a request hides nothing, masks secrets, and lets no value start a line", async () => {
  let text: string;
  const { open } = setUp((approval) => {
    text = describeApproval(approval);
  });
  await open({
    to: "a\u202eb\u3164\u{e0041}\nStatus  approved",
    password: "hunter22",
    amount: 5n,
    memo: "x".repeat(9999),
  });
  expect(text).toContain(String.raw`"a\u202eb\u3164\udb40\udc41\nStatus  approved"`);
  expect(text).toContain("x".repeat(9999));
  expect(text).toMatch(/\/args\/amount +bigint/);
  expect(text).not.toContain("hunter22");
  expect(text.match(/^Status.*/gm)).toEqual([expect.stringContaining("pending")]);
});

test("the chat example takes only a signed vote by another person in the directory", async () => {
  const { status, stdout, stderr } = await start("examples/chat/main.ts").done;
  expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
  expect(stdout).toContain('"amount": 2500');
  expect(stdout.match(/^U\d+ presses.*/gm)).toEqual(
    [
      "401 The signature",
      "403 This account",
      "403 Nobody may vote on their own",
      "200 The request is approved",
    ].map((line) => expect.stringContaining(line)),
  );
  expect(stdout).toMatch(/is approved\.\n[\s\S]*Paid 2500\n$/);
});
