import { AIMessage } from "@langchain/core/messages";
import { tool as langchainTool } from "@langchain/core/tools";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { Agent, tool as agentsTool, Runner } from "@openai/agents";
import { tool as aiTool, generateText } from "ai";
import { type Gate, guard, type PolicyDocument, policy } from "toolwarden";
import * as ai from "toolwarden/ai";
import * as langchain from "toolwarden/langchain";
import { guardAgent } from "toolwarden/openai-agents";
import { sqliteStore } from "toolwarden/sqlite";
import { z } from "zod";
import { scriptedModel } from "../examples/ai/model.ts";
import { ScriptedModel } from "../test/support/scripted-model.ts";
import { guardServerRow, proxyRow } from "./mcp.ts";
import { compare, expectSame, heading, row, type Side, scratchFile } from "./measure.ts";
import { signer } from "./workload.ts";

const TURNS = 1000;
const schema = z.object({ amount: z.number() });
const args = { amount: 5 };
const call = { tool: "pay", args };
const execute = (): string => "paid";

/** Builds the tool `pay`, behind the gate if there is one. What it returns makes one call. */
type Row = (gate?: Gate) => Caller | Promise<Caller>;
type Caller = () => Promise<unknown>;

const ROWS: Record<string, Row> = {
  "OpenAI Agents, a run of one turn"(gate) {
    const tools = [agentsTool({ name: "pay", description: "Pays", parameters: schema, execute })];
    const agent = new Agent({ name: "clerk", tools, toolUseBehavior: "stop_on_first_tool" });
    const runner = new Runner({ tracingDisabled: true });
    if (gate) guardAgent(agent, gate);
    return async () => {
      agent.model = new ScriptedModel([call]);
      return (await runner.run(agent, "Pay")).finalOutput;
    };
  },
  "AI SDK, generateText of one step"(gate) {
    const own = { pay: aiTool({ inputSchema: schema, execute }) };
    const tools = gate ? ai.guardTools(own, gate) : own;
    return async () => {
      const result = await generateText({ model: scriptedModel([[call]]), tools, prompt: "Pay" });
      return result.toolResults[0]?.output;
    };
  },
  "LangChain, a ToolNode"(gate) {
    const tools = [langchainTool(execute, { name: "pay", schema })];
    const node = new ToolNode(gate ? langchain.guardTools(tools, gate) : tools);
    const turn = new AIMessage({ content: "", tool_calls: [{ id: "call-1", name: "pay", args }] });
    return async () => (await node.invoke([turn]))[0].content;
  },
  "MCP, guardServer in memory": guardServerRow,
};

export async function adapters(): Promise<void> {
  const document: PolicyDocument = {
    version: 1,
    rules: [{ id: "small", allow: "pay", when: "args.amount < 100" }],
  };
  const rules = policy(document);
  for (const isDurable of [false, true]) {
    heading(`A call through each adapter, ${isDurable ? "durable and signed" : "with no store"}`);
    row("", "unguarded", "guarded", "");
    for (const [label, build] of Object.entries(ROWS)) {
      let decisions = 0;
      const kept = isDurable ? { store: sqliteStore(scratchFile()), signer } : {};
      const gate = guard([rules], { ...kept, onDecision: () => void decisions++ });
      await compare(label, TURNS, [sideOf(await build(), gate), sideOf(await build(gate), gate)]);
      expectSame("The count of decisions, with the warm-up", decisions, TURNS + TURNS / 5);
      await gate.close();
    }
    await proxyRow(document, isDurable, TURNS);
  }
}

function sideOf(caller: Caller, gate: Gate): Side {
  return async () => {
    // The last outcome's commit must not fall into the next call, which may be the unguarded one.
    await gate.flush();
    return async () => expectSame("The result", await caller(), "paid");
  };
}
