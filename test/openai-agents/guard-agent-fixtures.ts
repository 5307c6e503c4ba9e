import { Agent, Runner, tool } from "@openai/agents";
import { allow, deny } from "toolwarden";
import { vi } from "vitest";
import { z } from "zod";
import { durable } from "../support/gate.ts";
import { ScriptedModel } from "../support/scripted-model.ts";

export const isOldest = process.env.AGENTS_SDK === "oldest";
export const MODES = [
  { mode: "plain", stream: false },
  { mode: "streamed", stream: true },
];

/** A gate that denies the tools named, and keeps the calls that it saw. */
export function desk(denied: string[] = [], options = {}) {
  const calls = [];
  const check = (call, { preview }) => {
    if (!preview) calls.push(call);
    return denied.includes(call.tool) ? deny("Not today") : allow();
  };
  const { gate, log } = durable([{ name: "desk", check }], options);
  /** One line for each receipt. */
  const story = async () =>
    (await log()).map((each) => each.status ?? `${each.agent} ${each.effect} ${each.tool}`);
  return { gate, calls, log, story };
}

export function payTool(options = {}) {
  const execute = vi.fn(options.execute ?? (() => "paid"));
  const parameters = z.object({ amount: z.number() });
  const pay = tool({ name: "pay", description: "Pays", parameters, ...options, execute });
  return { pay, execute };
}

export const PAY = { tool: "pay", args: { amount: 5 } };

export function scripted(name, turns, config = {}) {
  return new Agent({ name, model: new ScriptedModel(turns), ...config });
}

export async function play(agent, stream, { input = "Go", config = {}, ...options } = {}) {
  const result = await new Runner(config).run(agent, input, { ...options, stream });
  if (stream) {
    for await (const _event of result);
    await result.completed;
  }
  return result;
}
