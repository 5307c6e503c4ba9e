import { handoff, toolNamespace } from "@openai/agents";
import { guard } from "toolwarden";
import { capabilityGrant, jwtScope } from "toolwarden/asap";
import {
  asapAsRemoteAgent,
  asapToolsForOpenAIAgents,
  findToolwardenError,
  guardAgent,
} from "toolwarden/openai-agents";
import { expect, test } from "vitest";
import { z } from "zod";
import { failureOf } from "../support/gate.ts";
import { ScriptedModel } from "../support/scripted-model.ts";
import { connect, pay } from "./fixtures.ts";
import { desk, play, scripted } from "./guard-agent-fixtures.ts";

const codeOf = async (run) => findToolwardenError(await failureOf(run))?.code;
const TO_BANK = { tool: "transfer_to_bank", args: {} };

async function remote(turns) {
  const { client, provider } = await connect({ task: () => ({ result: {} }) });
  const model = new ScriptedModel(turns);
  const bank = await asapAsRemoteAgent(client, provider.url, { name: "bank", model });
  return { bank, queries: () => provider.messages.map(({ payload }) => payload.input.query) };
}

test.each([
  ["as built", (tools) => tools, "transfer"],
  [
    "in a namespace",
    (tools) => toolNamespace({ name: "b", description: "B", tools }),
    "b.transfer",
  ],
])("guardAgent's gate sees the token of an ASAP tool %s", async (_how, arrange, tool) => {
  const { client, sent } = await connect();
  const tools = arrange(await asapToolsForOpenAIAgents(client));
  const agent = scripted("desk", [{ ...pay(5), tool }, "Done"], { tools });
  guardAgent(agent, guard([jwtScope({ audience: "urn:asap:agent:nope" })]));
  expect(await codeOf(play(agent, false))).toBe("TOOL_DENIED");
  expect(sent()).toEqual([]);
});

test("guardAgent's gate checks the grant", async () => {
  const { client, provider } = await connect({ grants: [] });
  const agent = scripted("desk", [pay(5)], { tools: await asapToolsForOpenAIAgents(client) });
  guardAgent(agent, guard([capabilityGrant(client)]));
  expect(await codeOf(play(agent, false))).toBe("CAPABILITY_NOT_GRANTED");
  expect(provider.requests.filter(({ url }) => url.includes("execute"))).toEqual([]);
});

test("guardAgent's gate sees the provider and capability of a remote agent's tool, once", async () => {
  const { gate, calls } = desk();
  const { bank } = await remote([pay(5), "Done"]);
  await play(guardAgent(scripted("desk", [TO_BANK], { handoffs: [bank] }), gate), false);
  expect(calls).toMatchObject([
    { tool: "handoff:bank" },
    { agent: "bank", provider: calls[0].provider, capability: "transfer" },
  ]);
});

test("a second gate's denial reaches the model if it says so, and the first hears of it", async () => {
  const [own, over] = [desk(), desk(["transfer"])];
  const { client, sent } = await connect();
  const tools = await asapToolsForOpenAIAgents(client, { gate: own.gate });
  const agent = scripted("desk", [pay(5), "Done"], { tools });
  await play(guardAgent(agent, over.gate, { tellModel: { denials: true } }), false);
  expect(agent.model.toolResults[0]).toContain("Not today");
  expect(await own.story()).toEqual(["desk allow transfer", "not-started"]);
  expect(sent()).toEqual([]);
});

test("arguments that a handoff does not declare are not sent", async () => {
  const { bank, queries } = await remote(["Done"]);
  const invented = { ...TO_BANK, args: { history: "private" } };
  await play(scripted("desk", [invented], { handoffs: [bank] }), false, { input: "Pay" });
  expect(queries()).toEqual(["Pay"]);
});

test("the user's text does not stand in for a declared input", async () => {
  const { bank, queries } = await remote(["Done"]);
  const handoffs = [handoff(bank, { inputType: z.object({}), onHandoff() {} })];
  expect(await codeOf(play(scripted("desk", [TO_BANK], { handoffs }), false))).toBe(
    "HANDOFF_EMPTY",
  );
  expect(queries()).toEqual([]);
});
