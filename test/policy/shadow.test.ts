import { allow, ask, deny, guard, policy, shadow } from "toolwarden";
import { expect, it } from "vitest";
import { durable, never, open } from "../support/gate.ts";
import { cli } from "../support/process.ts";

const identify = () => ({ principal: { id: "teller-1" }, session: "s-1" });
const all = { id: "all", allow: "*" };
const of = (rest) => policy({ version: 1, rules: [all], ...rest });
const fail = () => {
  throw new Error("quotes 4111");
};
const shadowsIn = (log) => log.flatMap(({ verdicts }) => verdicts?.[0].shadow ?? []);

it("records its verdict, opens no approval, charges no limit, and shows disagreements", async () => {
  const limits = [{ id: "calls", tools: "pay", max: 3, window: "1h" }];
  const rules = [
    all,
    { id: "big", deny: "pay", when: "args.n > 9" },
    { id: "look", ask: "pay", when: "args.n > 4" },
  ];
  const trial = of({ rules, limits: [{ ...limits[0], sum: "2" }] });
  const heard = [];
  const onDecision = ({ receipt }) => heard.push(receipt);
  const { gate, log, path } = durable([shadow(trial), of({ limits })], { identify, onDecision });
  const pay = gate.wrap(({ n }) => n, { tool: "pay" });
  expect([await pay({ n: 1 }), await pay({ n: 5 }), await pay({ n: 10 })]).toEqual([1, 5, 10]);
  await expect(pay({ n: 1 })).rejects.toThrow('limit "calls"');

  expect(shadowsIn(heard)).toEqual(["allow", "ask", "deny", "allow"]);
  expect((await log()).find(({ kept }) => kept?.args.n === 10).kept.shadow).toContain('"big"');
  expect(await gate.approvals.list()).toEqual([]);
  const { stdout } = await cli(["policy", "shadow", "--store", path]);
  expect(stdout).toMatch(/^2 disagreements in 4 shadow verdicts.*allow +deny +big +4/s);
});

it.each([
  ["throws", { check: fail }, "error"],
  ["rejects", { check: async () => fail() }, "error"],
  ["hangs", { check: never }, "error"],
  ["waits for a person", { check: (_, view) => view.untimed(never()) }, "error"],
  ["answers nonsense", { check: () => ({ effect: "allow", rules: 7 }) }, "error"],
  ["refuses the tool", { bind: fail }, "error"],
  ["has a schema that the call misses", { bind: () => ({ schema: { required: ["x"] } }) }, "error"],
  ["has an unusable schema", { bind: () => ({ schema: 7, secrets: [7] }) }, "error"],
  ["fails in every hook", { bind: async () => fail(), start: fail, vouch: fail }, "allow"],
  ["brings its own error", { check: () => ({ ...deny("no"), error: new Error() }) }, "deny"],
  ["asks", { check: () => ask() }, "ask"],
])("changes nothing when it %s", async (_, parts, effect) => {
  const trial = shadow({ name: "trial", check: allow, ...parts }, { timeoutMs: 20 });
  const { gate, log } = durable([trial, open], { identify });
  expect(await gate.wrap(() => "ran", { tool: "pay" })({})).toBe("ran");
  expect(shadowsIn(await log())).toEqual([effect]);
  expect(JSON.stringify(await log())).not.toContain("quotes");
});

it("spends none of the gate's timeout, and needs no store", async () => {
  const slow = shadow({ name: "slow", check: never }, { timeoutMs: 600 });
  const reader = of({
    rules: [all, { id: "once", deny: "pay", when: 'session.count("pay") > 0' }],
  });
  const gate = guard([slow, shadow(reader), open], { identify, timeoutMs: 300 });
  expect(await gate.wrap(() => "ran", { tool: "read" })({})).toBe("ran");
  expect(() => guard([slow])).toThrow("No guard of the list is enforced");
});

it("cannot stop a call by filling its session", async () => {
  const labels = Array.from({ length: 1001 }, (_, i) => `label-${i}`);
  const trial = { name: "trial", check: () => ({ ...allow(), remember: { labels } }) };
  const { gate } = durable([shadow(trial), open], { identify });
  expect(await gate.wrap(() => "ran", { tool: "pay" })({})).toBe("ran");
});

it("masks its secrets even where it does not fit, and fills in no default", async () => {
  const tools = { pay: { properties: { iban: { secret: true }, n: { default: 7 } } } };
  const rules = [{ ...all, when: "args.n == 7" }];
  const { gate, log } = durable([shadow(of({ secrets: ["tax_id"], tools, rules })), open]);
  await gate.wrap(() => {}, { tool: "pay" })({ tax_id: "a", iban: "b" });
  await gate.wrap(() => {}, { tool: "file", schema: { properties: {} } })({ tax_id: "a" });
  const decisions = (await log()).filter(({ kept }) => kept);
  expect(shadowsIn(decisions)).toEqual(["allow", "error"]);
  expect(decisions.map(({ kept }) => kept.args)).toEqual([
    { tax_id: "[masked]", iban: "[masked]" },
    { tax_id: "[masked]" },
  ]);
});

it("has its own session, and vouches for nothing in the live one", async () => {
  const rules = [all, { id: "origin", deny: "pay", when: "!trusted(args.to)" }];
  const trial = of({ rules, trust: [{ from: "payees", values: "result" }] });
  const { gate, log } = durable([shadow(trial), of({ rules })], { identify });
  await gate.wrap(() => ["acct-1"], { tool: "payees" })({});
  await expect(gate.wrap(() => {}, { tool: "pay" })({ to: "acct-1" })).rejects.toThrow("origin");
  expect(shadowsIn(await log())).toEqual(["allow", "allow"]);
});
