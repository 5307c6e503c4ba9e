import { fork } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { run } from "@openai/agents";
import { approvalsOf } from "toolwarden/openai-agents";
import type { Scene } from "../stage.ts";
import { say } from "../terminal.ts";

export const approvedPayment: Scene = {
  title: "A payment that waits for two managers, and resumes in a second process",
  async play({ agent, gate, folder, settings, signToken }) {
    const user = "teller-1";
    const request = "Pay 4000 EUR to acct-builders.";
    const script = [{ tool: "transfer", args: { amount: 4000, to: "acct-builders" } }];
    say(user, request);
    const result = await run(agent(script), request, { context: { user } });

    const [id] = approvalsOf(result);
    if (!id) return say("host", "has nothing to save: the model made no such call");
    const savedPath = join(folder, "run.json");
    await writeFile(savedPath, result.state.toString());
    say("host", `process ${process.pid} saves the paused run`);

    for (const manager of ["manager-1", "manager-2"]) {
      const approver = { id: manager, roles: ["manager"] };
      const { status } = await gate.approvals.approve(id, { approver });
      say(manager, `approves, and the request is ${status}`);
    }

    const DEMO_SETTINGS = JSON.stringify({ ...settings, agentJwt: await signToken() });
    const worker = fork(new URL("../worker.ts", import.meta.url), [savedPath, user], {
      env: { ...process.env, DEMO_SETTINGS },
    });
    const [code] = await once(worker, "exit");
    if (code !== 0) throw new Error("The second process failed");
  },
};
