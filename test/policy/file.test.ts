import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadPolicy, policy } from "toolwarden";
import { expect, it } from "vitest";
import { failureOf, scratch } from "../support/gate.ts";

const HEAD = "version: 1\nrules:\n  - id: all\n    allow: pay\n  - id: big\n    deny: pay\n";
const CLEAN = `${HEAD}    when: args.amount > 100\n`;
const DOCUMENT = {
  version: 1,
  rules: [
    { id: "all", allow: "pay" },
    { id: "big", deny: "pay", when: "args.amount > 100" },
  ],
};

const ask = (approvers) => `  - { id: a, ask: pay, approvers: { ${approvers} } }`;
const limit = (fields) => `limits:\n  - { id: cap, tools: pay, ${fields} }`;

function load(content) {
  const path = join(scratch(), "policy.yaml");
  writeFileSync(path, content);
  return loadPolicy(path);
}

it.each([
  ["a BOM", `\ufeff${CLEAN}`],
  ["CRLF", CLEAN.replaceAll("\n", "\r\n")],
  ["CR alone", `# Payments\n${CLEAN}`.replaceAll("\n", "\r")],
  ["a non-breaking space in a comment", `# Note:\u00a0a\n${CLEAN}`],
  ["comments", `---\n# Payments\n${CLEAN.replaceAll("\n", " # note\n\n")}`],
  ["no last newline", CLEAN.trimEnd()],
  [
    "JSON, a BOM, tabs and CRLF",
    `\ufeff${JSON.stringify(DOCUMENT, null, "\t").replaceAll("\n", "\r\n")}`,
  ],
])("reads a file with %s like a clean one", async (_, content) => {
  const loaded = await load(content);
  expect(loaded.digest).toBe(policy(DOCUMENT).digest);
  expect(loaded.check({ tool: "pay", args: { amount: 101 } }).rules).toEqual(["big"]);
});

it.each([
  ["    wen: args.amount > 100", /7: rule "big": unknown key "wen"/],
  ["    deny: other", /7: the key "deny" is repeated/],
  ["    when:", /7: rule "big": "when" is empty/],
  ['    when: " "', /7: rule "big": "when" is empty/],
  ["    when: false", /7: rule "big": "when" must be text/],
  ["    when: !args.safe", /7: YAML reads "!args.safe" as a tag.*quotes/],
  ["    when: ! args.safe", /7: YAML reads "!" as a tag/],
  ["    when: !(args.a) || args.b", /7: YAML reads/],
  ["    when: && args.safe", /7: YAML reads "&&"/],
  ['    when: "x" in args.list', /7: .*single quotes/],
  ["    when: args.amount >", /7: rule "big": in "when", unexpected token/],
  ["    when: amount > 5", /7: rule "big": .*no variable "amount"/],
  ["    when: args.amount + 1", /7: rule "big": .*where a boolean is needed/],
  ['    when: args.to.startswith("a")', /7: .*startswith\(\) is not supported/],
  ['    when: args.to.matches("(")', /7: .*missing closing \)/],
  ["    when: principal.id == 5", /7: .*principal.id is a string/],
  ["    when: >\n      args.a // why\n      || args.b", /7: .*comment can hide/],
  [`    when: '${"!".repeat(9000)}true'`, /7: rule "big"/],
  ["    allow: pay", /5: rule "big": .*exactly one of/],
  ["  - id: big\n    deny: x", /7: rule "big": this id is already taken/],
  ["  - id: two\n    deny: pay, refund", /8: rule "two": .*as a list/],
  ["  - id: two\n    deny: *_all", /8: .*in quotes/],
  ["    approvers: { quorum: 2 }", /7: rule "big": "approvers" belongs on an ask rule/],
  [ask("role: [manager]"), /7: rule "a": unknown key "role"/],
  [ask("roles: []"), /7: rule "a": "roles" must be a list of at least one/],
  [ask("quorum: 0"), /7: rule "a": "quorum" must be a whole number/],
  [ask("expiresIn: 60"), /7: rule "a": "expiresIn" must be a duration/],
  [ask("when: aprover.ok"), /7: rule "a": in "approvers.when", there is no variable/],
  ["    when: approver.ok", /7: .*no variable "approver"/],
  [limit("max: 1, window: day"), /8: limit "cap": .*Write \{ calendar: day, zone: UTC \}/],
  [limit("max: 1, window: 24"), /8: limit "cap": "window" must be a duration/],
  [limit("max: 1, window: { calendar: day }"), /8: .*must have a calendar and a zone/],
  [limit("max: 1, window: { calendar: day, zone: Mars }"), /8: .*zone must name a time zone/],
  [limit("max: 1"), /8: limit "cap": "window" is missing/],
  [limit("window: 1h"), /8: limit "cap": "max" is missing/],
  [limit("max: -1, window: 1h"), /8: limit "cap": "max" must be a number/],
  [limit("max: .inf, window: 1h"), /8: limit "cap": "max" must be a number/],
  [limit("max: '1,000', window: 1h"), /8: limit "cap": in "max"/],
  [limit("max: 1, window: 1h, per: principal"), /8: limit "cap": principal is an object/],
  [limit("max: 1, window: 1h, per: args.n > 1"), /8: .*where a string or a number is needed/],
  [limit("max: 1, window: 1h").replace("cap", "big"), /8: limit "big": this id is already taken/],
  ["    when:\u00a0args.safe", /7: .*non-breaking.*U\+00A0.*plain space/],
  ["\u00a0 \u00a0 when: args.safe", /7: .*non-breaking/],
  ["lists: { banned: [IR,\u00a0KP] }", /7: .*non-breaking/],
  ["lists: { banned: [IR\u200b] }", /7: .*invisible space \(U\+200B/],
  ["    when: 'args.a\u00a0> 1'", /7: .*U\+00A0. Use plain spaces/],
  ["    when: args.to == “KP”", /7: .*U\+201C.*straight quotes/],
  ["\twhen: args.safe", /7: .*with a tab/],
  ["rule: []", /7: unknown key "rule"/],
  ["---\nversion: 1", /7: a second document/],
])("gives file, line and cause for %j", async (tail, message) => {
  const error = await failureOf(load(`${HEAD}${tail}\n`));
  expect(error.code).toBe("POLICY_INVALID");
  expect(error.message).toMatch(new RegExp(`policy\\.yaml:${message.source}`));
});

it.each([
  ["", /the policy is empty/],
  [`\`\`\`yaml\n${CLEAN}\`\`\`\n`, /:1: this is a Markdown fence. Remove/],
  [CLEAN.replace("1", "2"), /:1: "version" is 2.*Upgrade/],
  [Buffer.from(`\ufeff${CLEAN}`, "utf16le"), /Save it as UTF-8/],
  ["#".repeat(5 * 2 ** 20), /limit of 4 MiB/],
])("refuses a file that it cannot read (%#)", async (content, message) => {
  await expect(load(content)).rejects.toThrow(message);
});

it.each(["Over 5\u00a0000", "'\u00a0Over,\u00a0it'"])("keeps the spaces in %j", async (reason) => {
  const { check } = await load(`${HEAD}    reason: ${reason}\n`);
  expect(check({ tool: "pay", args: {} }).reason).toContain(reason.replaceAll("'", ""));
});
