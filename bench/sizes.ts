// What no other part times, each at a usual size and at ten times that.
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import {
  ApprovalRequiredError,
  ask,
  createSigner,
  generateKeyPair,
  guard,
  policy,
} from "toolwarden";
import { sqliteStore } from "toolwarden/sqlite";
import { expectSame, heading, percentile, row, scratchFile, time } from "./measure.ts";
import { policyOf } from "./workload.ts";

const built = (file: string): URL => new URL(`../dist/${file}`, import.meta.url);
const keys = generateKeyPair("bench");
const signer = createSigner(keys.privateKey);
const RUNS = 5;

export async function sizes(): Promise<void> {
  heading("A call with large arguments");
  row("", "no store", "durable");
  for (const lines of [10, 100, 1000, 10_000, 100_000]) {
    const args = {
      lines: Array.from({ length: lines }, (_, id) => ({ id, text: "x".repeat(80) })),
    };
    const cells: string[] = [];
    for (const kept of [{}, { store: sqliteStore(scratchFile()), signer }]) {
      const gate = guard([policy({ version: 1, rules: [{ id: "all", allow: "*" }] })], kept);
      const post = gate.wrap((_: object) => {}, { tool: "post" });
      const { microseconds } = await time(Math.min(200, 100_000 / lines), 1, () => post(args));
      cells.push(`${(microseconds / 1000).toFixed(3)} ms`);
      await gate.close();
    }
    row(`${lines / 10} KB`, ...cells);
  }

  heading("In a new process, start-up included");
  row(
    "node alone",
    timed(() => ["-e", ""]),
  );
  row(
    "importing the core",
    timed(() => ["-e", `import("${built("index.js")}")`]),
  );
  row("receipts; a rule for every 100", "10,000", "100,000");
  const stages = [await stage(10_000), await stage(100_000)];
  for (const name of Object.keys(stages[0] ?? {})) {
    const cli = fileURLToPath(built("cli.js"));
    row(name, ...stages.map((commands) => timed((run) => [cli, ...(commands[name]?.(run) ?? [])])));
  }
}

function timed(argsOf: (run: number) => string[]): string {
  const env = { TOOLWARDEN_KEY: keys.privateKey, TOOLWARDEN_PUBLIC_KEY: keys.publicKey };
  const times = Array.from({ length: RUNS }, (_, run) => {
    const start = performance.now();
    const { status, stderr } = spawnSync(process.execPath, argsOf(run), {
      env,
      stdio: ["ignore", "ignore", "pipe"],
    });
    expectSame(`The status of ${argsOf(run).join(" ")} (${stderr})`, status, 0);
    return performance.now() - start;
  });
  return `${percentile(times, 0.5).toFixed(0)} ms`;
}

/** A store and a policy, and by name the arguments of each command on them. */
async function stage(receipts: number): Promise<Record<string, (run: number) => string[]>> {
  const [store, file] = [scratchFile(), scratchFile()];
  const limit = { id: "daily", tools: "tool_0", max: receipts, window: "24h" };
  writeFileSync(file, JSON.stringify({ ...policyOf(receipts / 100), limits: [limit] }));
  const gate = guard(
    [{ name: "asks", check: ({ tool }) => (tool === "wire" ? ask() : { effect: "allow" }) }],
    {
      store: sqliteStore(store),
      signer,
      identify: (id: string) => ({ principal: { id } }),
    },
  );
  const call = (tool: string) => gate.wrap((_: object, __: string) => {}, { tool });
  const [look, wire] = [call("look"), call("wire")];
  for (let done = 0; done < receipts; done += 1000) {
    await Promise.all(Array.from({ length: 500 }, (_, n) => look({ n }, `user-${n}`)));
  }
  const ids: string[] = [];
  for (let n = 0; n < RUNS; n++) {
    await wire({ n }, "teller-1").catch((error) => {
      if (error instanceof ApprovalRequiredError && error.approval) ids.push(error.approval.id);
    });
  }
  await gate.close();

  const on = (...words: string[]): string[] => [...words, "--store", store];
  const payment = JSON.stringify({ amount: 1, to: "DE1", currency: "EUR" });
  return {
    check: () => ["check", file],
    explain: () => [
      "explain",
      file,
      "--tool",
      "tool_0",
      "--args",
      payment,
      "--principal",
      "teller-1",
      "--role",
      "teller",
    ],
    limits: () => on("limits", file),
    "approvals list": () => on("approvals", "list"),
    "approvals show": (run) => on("approvals", "show", ids[run] ?? ""),
    "approvals approve": (run) =>
      on("approvals", "approve", ids[run] ?? "", "--approver", "manager-1"),
    halt: (run) => on("halt", "--agent", `agent-${run}`),
    resume: (run) => on("resume", "--agent", `agent-${run}`),
    "audit checkpoint": () => on("audit", "checkpoint"),
    "audit prove": () => on("audit", "prove", "100"),
    "audit show": () => on("audit", "show", "100"),
    "audit list": () => on("audit", "list", "--principal", "user-7"),
    "audit erase": (run) => on("audit", "erase", "--principal", `user-${run}`),
  };
}
