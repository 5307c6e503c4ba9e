import { writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { loadPolicy, PolicyError, policy, shadow } from "toolwarden";
import { expect, it } from "vitest";
import { durable, failureOf, open, scratch } from "../support/gate.ts";
import { cli } from "../support/process.ts";

const upTo = (max, rest = "") =>
  `version: 1\nrules:\n  - { id: small, allow: pay, when: args.n <= ${max} }\n${rest}`;
const base = { version: 1, rules: [{ id: "all", allow: "*" }] };
const schema = { type: "object", properties: { n: { type: "number" } } };

async function running() {
  const file = join(scratch(), "policy.yaml");
  writeFileSync(file, upTo(5));
  const rules = await loadPolicy(file);
  const rest = durable([rules]);
  return { ...rest, file, rules, pay: rest.gate.wrap(({ n }) => n, { tool: "pay", schema }) };
}

it("takes a new file only when asked, and keeps each version's text", async () => {
  const { file, rules, pay, gate, path } = await running();
  const first = rules.digest;
  writeFileSync(file, upTo(9, "tests: [{ name: a, tool: pay, args: { n: 9 }, expect: allow }]"));
  await expect(pay({ n: 9 })).rejects.toThrow("No rule allows");
  await rules.reload();
  expect(await pay({ n: 9 })).toBe(9);
  await gate.close();

  const show = (digest) => cli(["policy", "show", digest, "--store", path]);
  const [old, latest, missing, wrong] = await Promise.all(
    [first, rules.digest, "0".repeat(64), "abc"].map(show),
  );
  expect(policy(JSON.parse(old.stdout)).digest).toBe(first);
  expect(JSON.parse(latest.stdout)).toEqual({
    version: 1,
    rules: [{ id: "small", allow: "pay", when: "args.n <= 9" }],
  });
  expect([missing.status, wrong.status]).toEqual([1, 2]);
  new Database(path).exec("UPDATE state SET value = replace(value, '<= 5', '<= 6')").close();
  expect(await show(first)).toMatchObject({ status: 1, stdout: "" });
});

it.each([
  ["is broken", "version: 1\nrules: [", "policy.yaml:2"],
  [
    "fails a case",
    upTo(9, "tests: [{ name: cap, tool: pay, args: { n: 9 }, expect: deny }]"),
    'policy.yaml:4: case "cap": expected deny, got allow',
  ],
  ["does not fit a bound tool", upTo(9).replace("args.n", "args.m"), "no field args.m"],
])("keeps the old policy if the new one %s", async (_, text, message) => {
  const { file, rules, pay } = await running();
  const { digest } = rules;
  writeFileSync(file, text);
  const error = await failureOf(rules.reload());
  expect(error).toBeInstanceOf(PolicyError);
  expect(error.message).toContain(message);
  expect([rules.digest, await pay({ n: 5 })]).toEqual([digest, 5]);
  await expect(pay({ n: 9 })).rejects.toThrow("No rule allows");
});

it("gives new secrets and schemas to tools already wrapped, also through a shadow", async () => {
  const [rules, trial] = [policy(base), policy(base)];
  const { gate, log } = durable([shadow(trial), rules]);
  const pay = gate.wrap(() => {}, { tool: "pay" });
  await rules.reload({ ...base, secrets: ["iban"], tools: { pay: schema } });
  await trial.reload({ ...base, secrets: ["memo"] });
  await expect(pay({ n: "x", iban: "DE1", memo: "m" })).rejects.toThrow("schema");
  expect((await log())[0].kept.args).toEqual({ n: "x", iban: "[masked]", memo: "[masked]" });
});

it("never judges a call under way by new rules and an old schema", async () => {
  const rules = policy({ ...base, tools: { pay: schema } });
  let next = { ...base, tools: { pay: schema }, secrets: ["iban"] };
  const { gate, log } = durable([rules, open], {
    facts: { pay: () => rules.reload(next).then(() => ({})) },
  });
  const pay = gate.wrap(() => "ran", { tool: "pay" });
  expect(await pay({ iban: "DE1" })).toBe("ran");
  expect((await log())[0].kept.args).toEqual({ iban: "[masked]" });
  next = { ...base, tools: { pay: { ...schema, required: ["n"] } } };
  await expect(pay({})).rejects.toThrow("A reload changed the tool's schema");
});

it("applies reloads in order, and needs a document where there is no file", async () => {
  const rules = policy(base);
  const slow = { ...base, secrets: ["a"], tests: [{ name: "a", tool: "a", expect: "allow" }] };
  await Promise.all([rules.reload(slow), rules.reload(base)]);
  expect(rules.digest).toBe(policy(base).digest);
  await expect(rules.reload()).rejects.toThrow("has no file");
});
