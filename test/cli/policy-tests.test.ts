import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { policy } from "toolwarden";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { scratch } from "../support/gate.ts";
import { cli, ROOT } from "../support/process.ts";

const RULES = `version: 1
tools: { pay: { properties: { n: { type: number }, to: { type: string } } } }
hours: { office: { zone: Europe/Berlin, days: [mon], from: "09:00", to: "17:00" } }
trust: [{ from: payees, values: result }]
rules:
  - { id: reads, allow: payees }
  - { id: by-day, allow: pay, when: hours.office }
  - { id: small, allow: pay, when: args.n < 5 }
  - { id: origin, ask: pay, when: "!trusted(args.to)", approvers: { roles: [manager], quorum: 2 } }
  - { id: huge, deny: pay, when: args.n > 1000 }
limits:
  - { id: total, tools: pay, sum: args.n, max: 100, window: 1h }
`;
const PASSING = `tests:
  - { name: asked for, request: pay acct-1, tool: pay, args: { to: acct-1, n: 1 }, expect: allow, rule: small }
  - name: a day
    steps:
      - { tool: payees, result: [acct-1], expect: allow }
      - { tool: pay, args: { to: acct-1, n: 60 }, expect: allow }
      - tool: pay
        args: { to: acct-2, n: 40 }
        expect: ask
        rule: origin
        approve: [{ id: m-1, roles: [manager] }, { id: m-2, roles: [manager] }]
      - { tool: pay, args: { to: acct-1, n: 1 }, expect: deny, rule: total }
      - { tool: pay, args: { to: acct-1, n: 60 }, after: 1h, expect: allow }
      - { tool: pay, args: { to: acct-1, n: 9 }, time: 2030-01-07T18:00:00+01:00, expect: deny }
      - { tool: pay, args: { n: x }, expect: error }
`;

function run(command, text, ...flags) {
  const cwd = scratch();
  writeFileSync(join(cwd, "p.yaml"), text);
  writeFileSync(
    join(cwd, "call.json"),
    '{"tool":"pay","args":{"n":1},"time":"2030-01-06T12:00:00Z"}',
  );
  return cli([command, "p.yaml", ...flags], { cwd });
}

describe("check", () => {
  it("runs cases on a real gate, lists what they miss, and keeps the digest", async () => {
    const { status, stdout, stderr } = await run("check", RULES + PASSING);
    expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
    expect(stdout).toBe(
      `p.yaml is valid: 5 rules, 1 limit, digest ${policy(parse(RULES)).digest}\n2 cases passed.\np.yaml:10: rule "huge": no case touches it\n`,
    );
  });

  it("says where, what and why for each failure", async () => {
    const held = "tool: pay, args: { to: a, n: 1 }, expect: ask";
    const { status, stdout } = await run(
      "check",
      `${RULES}tests:
  - { name: effect, tool: pay, args: { to: a, n: 2000 }, expect: allow }
  - { name: rule, tool: payees, expect: allow, rule: small }
  - { name: votes, ${held}, approve: [{ id: m-1, roles: [manager] }] }
  - name: role
    steps:
      - { tool: payees, expect: allow }
      - { ${held}, approve: [{ id: m-1 }] }
`,
      "--json",
    );
    expect(status).toBe(1);
    expect(JSON.parse(stdout).failures).toMatchObject([
      { line: 14, expected: "allow", actual: 'deny by "huge"', why: 'rule "huge" denies it' },
      { line: 15, expected: 'allow by "small"', actual: 'allow by "reads"' },
      { line: 16, expected: "allow once approved", why: "it needs more votes" },
      { file: "p.yaml", line: 20, step: 2, why: expect.stringContaining("role manager") },
    ]);
  });

  it.each([
    [{ tool: "a" }, '"expect" is missing'],
    [{ tool: "a", expect: "allow", arg: {} }, 'unknown key "arg"'],
    [{ tool: "a", expect: "allow", approve: [{ id: "m" }] }, "expect: ask"],
    [{ tool: "a", expect: "allow", time: "2030-01-07T09:00:00" }, "with its offset"],
    [{ expect: "deny", steps: [{ tool: "a", expect: "allow" }] }, "belongs in a step"],
  ])("refuses the case %j", (test, message) => {
    expect(() => policy({ version: 1, rules: [], tests: [{ name: "a", ...test }] })).toThrow(
      message,
    );
  });

  it("warns of rules that can never matter, and of no others", async () => {
    const { stdout } = await run(
      "check",
      `version: 1
rules:
  - { id: no-drops, deny: "drop_*" }
  - { id: dead, allow: [drop_table, "drop_view*"] }
  - { id: partly-dead, allow: [drop_index, vacuum] }
  - { id: dead-deny, deny: drop_row, when: args.n > 1 }
  - { id: reads, allow: "get_*" }
  - { id: beside, allow: get_card, when: args.n > 1 }
  - { id: other-case, allow: Get_Card, when: args.n > 1 }
  - { id: wider, allow: "get*", when: args.n > 2 }
  - { id: first, ask: vacuum, when: args.n > 1 }
  - { id: twin, ask: vacuum, when: args.n > 1 }
  - { id: stricter, ask: vacuum, when: args.n > 1, approvers: { quorum: 2 } }
  - { id: never, deny: vacuum, when: args.n > 1 && 1 > 2 }
  - { id: sometimes, deny: vacuum, when: tenant != null || false }
  - { id: origin, deny: vacuum, when: 'trusted("x")' }
limits:
  - { id: dead-limit, tools: drop_table, max: 1, window: 1h }
`,
      "--json",
    );
    const { warnings } = JSON.parse(stdout);
    expect(warnings.map(({ code, rule, limit }) => `${code} ${rule ?? limit}`)).toEqual([
      "DENY_WITHOUT_ALLOW dead-deny",
      ...["ALWAYS_DENIED dead", "ALWAYS_DENIED dead-limit", "REDUNDANT_CONDITION beside"],
      ...["REDUNDANT_CONDITION dead-deny", "DUPLICATE_RULE twin", "NEVER_TRUE never"],
    ]);
  });
});

it("explain shows each rule's answer, and the result", async () => {
  const [json, plain, wrong] = await Promise.all([
    run("explain", RULES, "--call", "call.json", "--json"),
    run(
      "explain",
      RULES,
      "--call",
      "call.json",
      "--args",
      '{"n":1,"to":"a-1"}',
      "--request",
      "pay a-1",
    ),
    run("explain", RULES, "--tool", "pay", "--time", "noon"),
  ]);
  expect([json.status, plain.status, wrong.status]).toEqual([1, 0, 2]);
  expect(JSON.parse(json.stdout)).toMatchObject({
    effect: "deny",
    decidedBy: ["origin"],
    rules: [
      { id: "huge", value: false, line: 10 },
      { id: "origin", error: "args.to is missing" },
      { id: "by-day", value: false, when: "hours.office" },
      { id: "small", value: true },
      { id: "total", charge: { amount: 1, max: 100 } },
    ],
  });
  expect(plain.stdout).toMatch(/9 +ask +origin +false .*1 of 100.*allow: by "small"/s);
});

it("the JSON Schema accepts our policy files, and rejects typos", async () => {
  const { stdout } = await cli(["policy", "schema"]);
  const isValid = new Ajv({ strict: false, validateFormats: false }).compile(JSON.parse(stdout));
  const files = execFileSync("git", ["ls-files", "examples/*.yaml"], {
    cwd: ROOT,
    encoding: "utf8",
  });
  const texts = files
    .trim()
    .split("\n")
    .map((file) => readFileSync(join(ROOT, file), "utf8"));
  for (const text of [...texts, RULES + PASSING]) expect(isValid(parse(text)), text).toBe(true);
  for (const [right, typo] of [
    ["when: args.n < 5", "wen: args.n < 5"],
    ["quorum: 2", "quorum: two"],
    ["window: 1h", "window: 1 hour"],
    ["max: 100, ", ""],
    ["allow: payees", "allow: payees, deny: payees"],
    ["expect: error", "expect: eror"],
  ]) {
    expect(isValid(parse((RULES + PASSING).replace(right, typo))), typo).toBe(false);
  }
});
