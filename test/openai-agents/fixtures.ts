import { Agent, run } from "@openai/agents";
import { provide, transfer } from "../asap/fixtures.ts";
import { ScriptedModel } from "../support/scripted-model.ts";

/** A provider, and a client for all its capabilities that holds `grants` (all, by default). */
export async function connect({ capabilities = [transfer], grants, ...options } = {}) {
  const provider = await provide({ capabilities, ...options });
  const ids = capabilities.map(({ name }) => name);
  const { agentJwt } = await provider.enroll(grants ?? ids);
  provider.requests.length = 0;
  const sent = () => provider.executions.map((execution) => execution.arguments);
  return { provider, sent, client: { provider: provider.url, capabilities: ids, agentJwt } };
}

/** Runs the real runner through the calls, one a turn, and returns what the model was told. */
export async function play(tools, calls, options = {}) {
  const model = new ScriptedModel([...calls, "Done"]);
  const result = await run(new Agent({ name: "payments", model, tools }), "Pay", options);
  await result.completed;
  if (result.finalOutput !== "Done") throw new Error("The run did not finish");
  return model.toolResults;
}

export const pay = (amount, more = {}) => ({
  tool: "transfer",
  args: { amount, to: "acct-7", ...more },
});
