import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { guard, loadPolicy, PolicyError, policy } from "toolwarden";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { scratch } from "../support/gate.ts";
import { attempt, damaged, damagedJson, fuzz } from "./fuzz.ts";

const CONDITIONS = [
  'args.amount > 100 && "teller" in principal.roles',
  'args.to.matches("^a.*[0-9]$") || args.items.exists(x, x.size() > 2)',
  '!trusted(args.to) || session.has("secret") ? session.count("pay") >= 2 : has(args.memo)',
  'now > timestamp("2030-01-07T12:00:00Z") + duration("1h30m")',
];
const POLICY = {
  version: 1,
  labels: { secret: "read_file" },
  trust: [{ from: "find", values: "result.email" }],
  rules: [
    { id: "tellers", allow: ["pay", "find"], when: CONDITIONS[0] },
    { id: "known", deny: "pay*", when: "!trusted(args.to)", reason: "Unknown payee" },
    { id: "four-eyes", ask: "pay", approvers: { roles: ["manager"], quorum: 2, expiresIn: "1h" } },
  ],
  limits: [
    { id: "daily", tools: "pay", sum: "args.amount", max: 10, per: "principal.id", window: "1d" },
    { id: "monthly", tools: "*", max: 5, window: { calendar: "month", zone: "Europe/Berlin" } },
  ],
};

test("a damaged policy file is refused, or still denies a tool that it does not name", async () => {
  const file = join(scratch(), "policy.yaml");
  writeFileSync(file, stringify(POLICY));
  await loadPolicy(file);
  await fuzz(300, fc.oneof(damaged(stringify(POLICY)), damagedJson(POLICY)), async (text) => {
    writeFileSync(file, text);
    const { value, error } = await attempt(() => loadPolicy(file));
    if (error) return expect(error).toBeInstanceOf(PolicyError);
    expect((await guard([value]).preview({ tool: "wipe", args: {} })).effect).not.toBe("allow");
  });
});

test("a damaged condition is refused, or gives a verdict", async () => {
  const args = { amount: 500, to: "a1", items: ["abc"] };
  const call = { tool: "pay", args, principal: { id: "teller-1", roles: ["teller"] } };
  await fuzz(400, damaged(...CONDITIONS), async (when) => {
    const rules = [{ id: "only", allow: "pay", when }];
    const { value, error } = await attempt(() => policy({ version: 1, rules }));
    if (error) return expect(error).toBeInstanceOf(PolicyError);
    expect((await guard([value]).preview(call)).reason ?? "").not.toContain("See the cause");
  });
});

test("only a well-formed duration is a window", async () => {
  await fuzz(300, damaged("1h30m", "90s", "250ms", "520w"), async (window) => {
    const limits = [{ id: "total", tools: "pay", max: 1, window }];
    const rules = [{ id: "all", allow: "pay" }];
    const { error } = await attempt(() => policy({ version: 1, rules, limits }));
    if (error) expect(error).toBeInstanceOf(PolicyError);
    else expect(window).toMatch(/^(?=.*[1-9])(\d+(ms|s|m|h|d|w))+$/);
  });
});
