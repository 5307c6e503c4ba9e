import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { policy } from "toolwarden";
import { expect, it } from "vitest";
import { approverMeets } from "../../src/policy/approver.ts";
import { scratch } from "../support/gate.ts";
import { cli } from "../support/process.ts";

const approvers = { roles: ["manager"], quorum: 2, expiresIn: "1h", anyTenant: true };
const RULES = [
  { id: "pays", allow: "pay*", when: "args.to != 'nobody'" },
  { id: "big", ask: "Pay--Out", when: "args.n > 10", reason: "Large", approvers },
  { id: "any", ask: "*_out", when: "args.n > 5" },
  { id: "huge", deny: "*", when: "has(args.stop)" },
];
const check = (args, rules = RULES) =>
  policy({ version: 1, rules }).check({ tool: "pay.out", args: { to: "a", ...args } });

it("gives the terms of each ask rule that fired, whatever their order", () => {
  const order = fc.shuffledSubarray(RULES, { minLength: RULES.length });
  fc.assert(
    fc.property(order, (rules) => {
      expect(check({ n: 11 }, rules)).toStrictEqual({
        effect: "ask",
        reason: 'rule "any" asks for approval; Large (rule "big")',
        rules: ["any", "big", "pays"],
        terms: [{ rule: "any" }, { rule: "big", reason: "Large", ...approvers }],
        policy: expect.any(String),
      });
    }),
    { seed: 1, numRuns: 30 },
  );
});

it.each([
  [{ n: 5 }, "allow", ["pays"]],
  [{ n: 6 }, "ask", ["any", "pays"]],
  [{ n: 11, stop: true }, "deny", ["huge"]],
  [{ n: 11, to: "nobody" }, "deny", undefined],
  [{ n: "11" }, "deny", ["any", "big"]],
  [{}, "deny", ["any", "big"]],
])("answers %j with %s", (args, effect, rules) => {
  const verdict = check(args);
  expect([verdict.effect, verdict.rules]).toEqual([effect, rules]);
});

it("keeps its terms when the document or a verdict is changed", () => {
  const roles = ["manager"];
  const rules = [RULES[0], { id: "a", ask: "*", approvers: { roles } }];
  const guard = policy({ version: 1, rules });
  const terms = () => guard.check({ tool: "pay", args: { to: "a" } }).terms[0];
  roles.push("teller");
  expect(() => terms().roles.push("teller")).toThrow();
  expect(terms().roles).toEqual(["manager"]);
});

it("checks a condition on the approver against the tool's schema", () => {
  const when = "approver.ceiling >= args.amout";
  const guard = policy({ version: 1, rules: [{ id: "a", ask: "pay", approvers: { when } }] });
  const schema = { type: "object", properties: { amount: { type: "number" } } };
  expect(() => guard.bind({ name: "pay", schema })).toThrow(/rule "a".*no field args.amout/);
});

it.each([{ approvers: undefined }, { approvers: { roles: undefined } }])(
  "refuses approvers that a program failed to fill in (%#)",
  (fields) => {
    const rules = [{ id: "a", ask: "pay", ...fields }];
    expect(() => policy({ version: 1, rules })).toThrow(/is missing/);
  },
);

it.each([
  ["approver.ceiling >= args.n && approver.id != principal.id && tool == 'pay-out'", true],
  ["now == timestamp('1970-01-01T00:00:01Z')", true],
  ["approver.ceiling > args.n", false],
  ["approver.branch != 'x'", false],
  ["approver.id", false],
  ["approver.", false],
])("holds an approver to %s", (when, meets) => {
  const call = { tool: "pay.out", args: { n: 5 }, principal: { id: "teller-1" } };
  expect(approverMeets(when, call, { id: "manager-1", ceiling: 5 }, 1000)).toBe(meets);
});

it("check warns of each name that no allow rule could accompany", async () => {
  const cwd = scratch();
  writeFileSync(
    join(cwd, "p.yaml"),
    `version: 1
rules:
  - { id: grants, allow: [Pay-Out, "get_*_v2", "handoff:billing"] }
  - { id: fine, ask: [pay_out, "pay*", get_a_v2, "*_b_v2", "g*", "*", "handoff:*"] }
  - { id: lost, ask: [pay_out, payout, get_a, "*_v3", "set_*"], when: args.n > 1 }
limits:
  - { id: cap, tools: refund, max: 1, window: 1h }
`,
  );
  const [plain, json] = await Promise.all(
    [[], ["--json"]].map((flags) => cli(["check", "p.yaml", ...flags], { cwd })),
  );
  expect(plain).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("3 rules, 1 limit,"),
    stderr: expect.stringContaining('Warning: p.yaml:5: rule "lost": no allow rule matches'),
  });
  const about = (name) => ({ message: expect.stringContaining(`"${name}"`) });
  expect(JSON.parse(json.stdout)).toMatchObject({
    ok: true,
    limits: 1,
    warnings: [
      ...["payout", "get_a", "*_v3", "set_*"].map((name) => ({
        code: "ASK_WITHOUT_ALLOW",
        rule: "lost",
        ...about(name),
      })),
      { code: "LIMIT_WITHOUT_ALLOW", limit: "cap", line: 7, ...about("refund") },
    ],
  });
});

it("check warns of a misspelt tool in a deny rule, and wherever the session is read", async () => {
  const cwd = scratch();
  writeFileSync(
    join(cwd, "p.yaml"),
    `version: 1
constants: { tool: pya }
labels: { seen: [Read_Mail, raed_mail] }
trust:
  - { from: [read-mail, Read_Mail], values: result }
rules:
  - { id: all, allow: [pay, "read_*"] }
  - { id: never, deny: wipe }
  - { id: often, deny: [pay, pai], when: 'session.count(["PAY", "pays"]) > 2' }
  - { id: first, ask: pay, when: '!session.succeeded("Pay") || session.has("seen")' }
limits:
  - { id: cap, tools: pay, max: 9 - session.count(constants.tool), window: 1h }
`,
  );
  const { warnings } = JSON.parse((await cli(["check", "p.yaml", "--json"], { cwd })).stdout);
  const gist = ({ code, line, message }) => `${code} ${line} ${message.split('"')[1]}`;
  expect(warnings.map(gist)).toEqual([
    "DENY_WITHOUT_ALLOW 9 pai",
    ...["3 raed_mail", "5 Read_Mail", "9 pays", "10 Pay", "12 pya"].map(
      (rest) => `SESSION_WITHOUT_ALLOW ${rest}`,
    ),
  ]);
});
