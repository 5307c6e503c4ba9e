import { run } from "@openai/agents";
import { findToolwardenError } from "toolwarden";
import type { Scene, Stage } from "../stage.ts";
import { say } from "../terminal.ts";

export const allowedPayment: Scene = {
  title: "A payment that the policy allows",
  play: (stage) => askToPay(stage, 250, "acct-supplies"),
};

export const deniedPayment: Scene = {
  title: "A payment that the policy denies",
  play: (stage) => askToPay(stage, 9000, "acct-offshore"),
};

async function askToPay({ agent, bank }: Stage, amount: number, to: string): Promise<void> {
  const script = [{ tool: "transfer", args: { amount, to } }, `I paid ${amount} EUR to ${to}.`];
  const context = { user: "teller-1" };
  const request = `Pay ${amount} EUR to ${to}.`;
  const before = bank.requests.length;

  say(context.user, request);
  try {
    const result = await run(agent(script), request, { context });
    say("agent", String(result.finalOutput));
  } catch (error) {
    const ours = findToolwardenError(error);
    if (ours?.code !== "TOOL_DENIED") throw error;
    say("host", `the run ended with ${ours.name}`);
    say("bank", `received ${bank.requests.length - before} requests`);
  }
}
