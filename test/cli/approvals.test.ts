import { existsSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { generateKeyPair, loadPolicy } from "toolwarden";
import { describe, expect, it } from "vitest";
import { durable, failureOf, keys, scratch } from "../support/gate.ts";
import { cli, ROOT } from "../support/process.ts";

const POLICY = `version: 1
rules:
  - { id: pay, allow: pay }
  - id: large
    ask: pay
    when: args.amount > 100
    approvers: { roles: [manager], quorum: 2, when: approver.ceiling >= args.amount }
limits:
  - { id: daily, tools: pay, sum: args.amount, max: 1000, per: principal.id, window: 24h }
`;
const MANAGER = "--role manager --tenant north --attribute ceiling=500";

async function desk() {
  const cwd = scratch();
  writeFileSync(join(cwd, "policy.yaml"), POLICY);
  const identify = () => ({ principal: { id: "teller-1" }, tenant: "north", agent: "desk" });
  const policy = await loadPolicy(join(cwd, "policy.yaml"));
  const { gate, path, log } = durable([policy], { identify }, join(cwd, "warden.db"));
  const base = { TOOLWARDEN_STORE: path, TOOLWARDEN_KEY: keys.privateKey };
  const run = (line, env = {}) =>
    cli(Array.isArray(line) ? line : line.split(" "), { cwd, env: { ...base, ...env } });
  return { gate, path, log, run, pay: gate.wrap(() => "paid", { tool: "pay" }) };
}

const said = (stdout, status = 0) => ({ status, stdout: expect.stringMatching(stdout) });
const statuses = async (runs) => (await Promise.all(runs)).map(({ status }) => status);

describe("approvals", () => {
  it("takes two votes, after which the call runs and the audit shows it", async () => {
    const { pay, run } = await desk();
    const { id } = (await failureOf(pay({ amount: 200 }))).approval;
    const reader = { TOOLWARDEN_KEY: undefined, TOOLWARDEN_PUBLIC_KEY: keys.publicKey };
    expect(await run("approvals list", reader)).toMatchObject(
      said(`${id} +pending +pay .* 0 of 2`),
    );
    const approve = (who) =>
      run(`approvals approve ${id} --approver ${who} ${MANAGER} --comment =1`);
    expect(await approve("manager-1")).toMatchObject(said("pending, with 1 of 2"));
    expect(await approve("manager-2")).toMatchObject(said("is approved"));
    expect(await pay({ amount: 200 })).toBe("paid");

    const [verify, csv, left, unnamed] = await Promise.all([
      run("audit verify", reader),
      run("audit export --format csv"),
      run("limits policy.yaml --principal teller-1 --tenant north"),
      run("limits policy.yaml --json"),
    ]);
    expect(verify).toMatchObject(said("votes of 1 approved call, and that no call passed a halt"));
    expect(csv).toMatchObject(said(`${id},,,,,approve,manager-1,\\[0\\],,,cli,'=1\\n`));
    expect(left).toMatchObject(said("daily +teller-1 +24h +200 +1000 +800"));
    expect(unnamed).toMatchObject({ stdout: "[]\n", stderr: expect.stringContaining('"daily"') });
  });

  it("answers a refused vote with 1 and a wrong call with 2, and records neither", async () => {
    const { pay, run, log } = await desk();
    const { id } = (await failureOf(pay({ amount: 200 }))).approval;
    const votes = [
      `--approver teller-1 ${MANAGER}`,
      "--approver manager-1 --role manager --tenant south --attribute ceiling=500",
      "--approver manager-1 --role manager --tenant north --attribute ceiling=100",
      MANAGER,
      `--approver manager-1 ${MANAGER} --attribute id=manager-2`,
    ];
    const runs = votes.map((flags) => run(`approvals approve ${id} ${flags}`));
    expect(await statuses([...runs, run("approvals show nothing")])).toEqual([1, 1, 1, 2, 2, 1]);
    expect(await log()).toHaveLength(1);

    await run(`approvals reject ${id} --approver manager-1 ${MANAGER} --comment Duplicate`);
    expect((await failureOf(pay({ amount: 200 }))).message).toMatch(/rejected it: Duplicate/);
  });

  it("shows the whole arguments, as text that cannot pose as anything else", async () => {
    const { pay, run } = await desk();
    const memo = `\x1b[2J\u202e\u3164\nVotes\n${"x".repeat(100_000)}`;
    const args = { amount: 200, memo, pin: "4321" };
    const { stdout } = await run(`approvals show ${(await failureOf(pay(args))).approval.id}`);
    expect(stdout).toMatch(/^[ -~\n]*$/);
    expect(stdout).not.toMatch(/^\s*Votes/m);
    expect(JSON.parse(/Arguments\n(.*)\nNeeds/s.exec(stdout)[1])).toEqual({
      ...args,
      pin: "[masked]",
    });
  });
});

describe("halt", () => {
  it("stops another process, and resume says what is still halted", async () => {
    const { pay, run, log } = await desk();
    expect(await run("halt --agent desk --by ops-1 --reason Drill")).toMatchObject(said("^Halted"));
    expect((await failureOf(pay({ amount: 1 }))).message).toMatch(/A halt stops this agent/);
    expect(await run("resume")).toMatchObject(said('Still halted:\n.*\nagent "desk" .* Drill', 1));
    expect(JSON.parse((await run("halts --json")).stdout)).toMatchObject([{ by: "ops-1" }]);
    expect(await run("resume --agent desk")).toMatchObject(said("Nothing is halted"));
    expect(await pay({ amount: 1 })).toBe("paid");
    expect((await log())[0]).toMatchObject({ kind: "halt", scope: { agent: "desk" }, via: "cli" });
  });

  it("refuses an order that a slip would change, and makes no store", async () => {
    const { run, log, path } = await desk();
    const slips = [
      ["halt", "--agent", ""],
      "halt --reason --agent=desk",
      "halt --agent a --agent b",
      "halt desk",
      "halt --store wardn.db",
    ];
    expect(await statuses(slips.map((slip) => run(slip)))).toEqual([2, 2, 2, 2, 2]);
    expect(await log()).toEqual([]);
    expect(existsSync(join(dirname(path), "wardn.db"))).toBe(false);
  });

  it("signs with a rotated key, or with the signer of a --config module", async () => {
    const { pay, run, path, gate } = await desk();
    await pay({ amount: 1 });
    await gate.flush();
    for (const name of ["warden", "wardn"]) {
      writeFileSync(
        join(dirname(path), `${name}.mjs`),
        `import { createSigner } from "${ROOT}src/log/keys.ts";
        import { sqliteStore } from "${ROOT}src/stores/sqlite.ts";
        export const store = sqliteStore("${name}.db");
        export const signer = createSigner("${keys.privateKey}");`,
      );
    }
    const env = { TOOLWARDEN_KEY: generateKeyPair("example.com/next").privateKey };
    const runs = ["halt --config warden.mjs", "halt --config wardn.mjs", "halt --tool pay"];
    expect(await statuses(runs.map((line) => run(line, env)))).toEqual([0, 2, 2]);
    const trusting = { ...env, TOOLWARDEN_TRUSTED_KEYS: keys.publicKey };
    expect(await run("resume", trusting)).toMatchObject(said("Lifted the halt on every call"));
  });
});
