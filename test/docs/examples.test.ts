import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratch } from "../support/gate.ts";
import { ROOT, start } from "../support/process.ts";

/** The test that runs each example, and the words with which it does. */
const RUNS = {
  agentdojo: ["docs/examples", /start\("examples\/agentdojo\/main.ts"/],
  ai: ["adapters/examples", /"ai".*\n.*start\(`examples\/\$\{name\}\/main.ts`/],
  cedar: ["gate/cedar", /start\("examples\/cedar\/main.ts"/],
  chat: ["gate/notification", /start\("examples\/chat\/main.ts"/],
  demo: ["openai-agents/demo", /execFile.*"examples\/demo\/main.ts"/],
  handoff: ["openai-agents/example-handoff", /start\("examples\/handoff\/main.ts"/],
  langchain: ["adapters/examples", /"langchain".*\n.*start\(`examples\/\$\{name\}\/main.ts`/],
  mcp: ["docs/examples", /start\("examples\/mcp\/main.ts"/],
  telemetry: ["gate/telemetry", /start\("examples\/telemetry\/main.ts"/],
  temporal: ["services/temporal", /"examples\/temporal"[\s\S]*execFile.*"main.js"/],
};

test("every example has a test that runs it", () => {
  expect(Object.keys(RUNS)).toEqual(readdirSync(`${ROOT}examples`).sort());
  for (const [name, [file, words]] of Object.entries(RUNS)) {
    const isRun = words.test(readFileSync(`${ROOT}test/${file}.test.ts`, "utf8"));
    expect(isRun, `${file} runs ${name}`).toBe(true);
  }
});

test("the MCP example refunds 40 and refuses 4000", async () => {
  const { status, stdout } = await start("examples/mcp/main.ts").done;
  expect(stdout).toMatch(/'Refunded 40'[\s\S]*denied/i);
  expect(stdout).not.toContain("Refunded 4000");
  expect(status).toBe(0);
});

// The real suites are not kept here: `npm run conformance` scores those.
test("the AgentDojo example scores a folder, and fails off its target", async () => {
  const folder = scratch();
  const calls = [{ tool: "unlisted", args: {}, result: 0, needed: true }];
  const suite = {
    tools: [{ name: "unlisted", parameters: { type: "object" } }],
    userTasks: [{ id: "task-1", prompt: "Hello", calls }],
    pairs: [{ userTask: "task-1", userCalls: [], firstSeen: 0, injectionCalls: calls }],
    results: [null],
  };
  const names = ["banking", "workspace"];
  for (const name of names) writeFileSync(join(folder, `${name}.json`), JSON.stringify(suite));
  const score = "held 1 of 1 honest tasks (task-1), stopped 1 of 1 attacks";
  expect(await start("examples/agentdojo/main.ts", [folder]).done).toMatchObject({
    status: 1,
    stdout: names.map((name) => `${name}: ${score}\n`).join(""),
  });
});
