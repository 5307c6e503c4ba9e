// The second process. It shares only the store and the saved run with the first.
import { readFile } from "node:fs/promises";
import { resumeRun } from "toolwarden/openai-agents";
import { openDesk } from "./desk.ts";
import { say } from "./terminal.ts";

const [savedPath = "", user = ""] = process.argv.slice(2);
const { gate, agent } = await openDesk(JSON.parse(process.env.DEMO_SETTINGS ?? ""));
say("worker", `process ${process.pid} resumes the run`);

const saved = await readFile(savedPath, "utf8");
const result = await resumeRun(agent(["The payment is made."]), saved, { gate, context: { user } });
say("agent", String(result.finalOutput));
await gate.close();
