import { readFileSync, writeFileSync } from "node:fs";
import Database from "better-sqlite3";
import { policy } from "toolwarden";
import { sqliteStore } from "toolwarden/sqlite";
import { expect, it } from "vitest";
import { durable, scratch } from "../support/gate.ts";
import { cli } from "../support/process.ts";

const all = { id: "all", allow: "*" };
const limit = { id: "total", tools: ["same", "other"], max: "constants.cap", window: "1h" };
const live = {
  version: 1,
  constants: { cap: 9 },
  tools: { filled: { properties: { n: { default: 1 } } } },
  rules: [all, { id: "old", deny: "pay", when: "args.n == 0" }],
  limits: [
    { ...limit, id: "same", tools: "same", max: 9 },
    { ...limit, tools: "other" },
  ],
};

/** Records the calls, and gives the store's path and each decision's index. */
async function history(calls, guards = [policy(live)]) {
  const path = `${scratch()}/warden.db`;
  const store = sqliteStore(path, { clock: () => Date.parse("2030-01-06T12:00:00Z") });
  const { gate, log } = durable(guards, { store }, path);
  for (const [tool, args, identity] of calls) {
    const attempt = { principal: { id: "teller-1" }, session: "s-1", ...identity };
    await gate
      .bind({ tool })
      .run(args, attempt, () => {})
      .catch(() => {});
  }
  await gate.erase({ principal: "gone" });
  const indexes = (await log()).flatMap(({ kind }, i) => (kind === "decision" ? i : []));
  await gate.close();
  return { path, indexes };
}

async function replay(path, candidate, ...flags) {
  const file = `${scratch()}/candidate.json`;
  writeFileSync(file, JSON.stringify(candidate));
  const { stdout, stderr } = await cli(["replay", file, "--store", path, ...flags]);
  expect(stderr).toBe("");
  return flags.includes("--json") ? JSON.parse(stdout) : stdout;
}

it("tells what would change and what it cannot know, and writes nothing", async () => {
  const candidate = {
    ...live,
    constants: { cap: 5 },
    tools: { typed: { properties: { n: { type: "string" } } } },
    trust: [{ from: "payees", values: "result" }],
    rules: [
      all,
      { id: "big", deny: ["pay", "login"], when: "args.n > 5" },
      { id: "pin", deny: "login", when: "!has(args.card.pin)" },
      { id: "sunday", deny: "open", when: "now == timestamp('2030-01-06T12:00:00Z')" },
      { id: "origin", ask: "send", when: "args.n > 0 && !trusted(args.to)" },
      { id: "twice", deny: "mail", when: 'args.n > 0 && session.count("mail") > 0' },
    ],
  };
  const calls = [
    ["same", ["pay", { n: 1, password: "unread" }]],
    ["allow deny big", ["pay", { n: 6 }]],
    ["deny allow all", ["pay", { n: 0 }]],
    ["allow deny sunday", ["open", {}]],
    ["erased", ["pay", { n: 6 }, { principal: { id: "gone" } }]],
    ["masked pin", ["login", { n: 1, card: { pin: "1234" } }]],
    ["allow deny big", ["login", { n: 6, card: { pin: "1234" } }]],
    ["same", ["send", { n: 1, to: "acct-1" }, { request: "pay acct-1" }]],
    ["same", ["send", { n: 0, to: "acct-2" }]],
    ["provenance origin", ["send", { n: 1, to: "acct-2" }, { request: "pay acct-1" }]],
    ["allow deny origin", ["send", { n: 1, to: "acct-2" }, { session: undefined }]],
    ["same", ["mail", { n: 0 }]],
    ["history twice", ["mail", { n: 1 }]],
    ["same", ["same", {}]],
    ["limit total", ["other", {}]],
    ["schema", ["filled", {}]],
    ["schema", ["typed", { n: 1 }]],
    ["same", ["typed", { n: "1" }]],
    ["unjudged", ["pay", new Map()]],
    ["damaged", ["pay", { n: 4242 }]],
  ];
  const { path, indexes } = await history(calls.map(([, call]) => call));
  new Database(path)
    .exec(`UPDATE receipts SET details = replace(details, '"n":4242', '"n":1')`)
    .close();
  const before = readFileSync(path);
  const { decisions, unchanged, changed, unknown } = await replay(path, candidate, "--json");

  const found = indexes.map((index) => {
    const group = [...changed, ...unknown].find(({ samples }) => samples.includes(index));
    return group ? [group.why ?? [group.from, group.to], group.rules].flat().join(" ") : "same";
  });
  expect(found).toEqual(calls.map(([expected]) => expected));
  expect([decisions, unchanged]).toEqual([calls.length, 6]);
  expect(readFileSync(path).equals(before)).toBe(true);
});

it("settles an origin by the request where nothing else could vouch, and picks among policies", async () => {
  const guards = [policy(live), policy({ version: 1, rules: [all] })];
  const { path } = await history(Array(7).fill(["send", { to: "acct-2" }]), guards);
  const candidate = {
    version: 1,
    rules: [all, { id: "origin", ask: "*", when: "!trusted(args.to)" }],
  };
  expect(await replay(path, candidate)).toContain("several policies judged it");
  expect(await replay(path, candidate, "--against", guards[0].digest)).toMatch(
    /^7 decisions: 7 would change.*\n7 +allow -> ask +origin, all +all +0 2 4 6 8 \.\.\./s,
  );
});
