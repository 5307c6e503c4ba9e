import { Agent, run } from "@openai/agents";
import { findToolwardenError } from "toolwarden";
import type { Desk, Scene, Stage } from "../stage.ts";
import { say } from "../terminal.ts";

export const allowedPayment: Scene = {
  title: "A payment that the policy allows",
  play: (stage) => askToPay(stage, 250, "acct-supplies"),
};

export const deniedPayment: Scene = {
  title: "A payment that the policy denies",
  play: (stage) => askToPay(stage, 9000, "acct-offshore"),
};

async function askToPay({ tools, model, bank }: Stage, amount: number, to: string): Promise<void> {
  const agent = new Agent<Desk>({
    name: "payments",
    instructions: "Make the payment that you are asked for, at once. Answer in one sentence.",
    model: model([{ tool: "transfer", args: { amount, to } }, `I paid ${amount} EUR to ${to}.`]),
    tools,
  });
  const context = { user: "teller-1" };
  const request = `Pay ${amount} EUR to ${to}.`;
  const before = bank.requests.length;

  say(context.user, request);
  try {
    const result = await run(agent, request, { context });
    say("agent", String(result.finalOutput));
  } catch (error) {
    const ours = findToolwardenError(error);
    if (ours?.code !== "TOOL_DENIED") throw error;
    say("host", `the run ended with ${ours.name}`);
    say("bank", `received ${bank.requests.length - before} requests`);
  }
}
