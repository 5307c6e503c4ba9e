import type { Agent, Tool } from "@openai/agents";
import type { Gate } from "../../../gate/gate.ts";
import { isIdList } from "../../../gate/ids.ts";
import { assertKnownKeys } from "../../../gate/known-keys.ts";
import { watchRuns } from "../runs.ts";
import { inspectTool, isUnder, survey } from "./graph.ts";
import { assertJudged, coverHandoff } from "./handoff.ts";
import { watchServers } from "./mcp.ts";
import { coverTool, noteAgent } from "./tool.ts";
import { type AnyAgent, type GuardAgentOptions, type Ward, wardsOf } from "./ward.ts";
import { reported, reporting } from "./watch.ts";

/**
 * Puts the gate in front of every function tool, local MCP tool and handoff that a run of this agent
 * can reach. It changes the agents in place, and returns the one given.
 */
export function guardAgent<A extends Pick<Agent, "name" | "hasExplicitToolConfig">>(
  agent: A,
  gate: Pick<Gate, "bind">,
  options?: GuardAgentOptions,
): A {
  if (typeof gate?.bind !== "function" || typeof gate === "function") {
    throw new TypeError("guardAgent takes what guard([...]) returns as its second argument");
  }
  watchRuns();
  const root = agent as unknown as AnyAgent;
  if (options === undefined) reach(root, { gate });
  else guardGraph(root, { ...checked(options), gate });
  return agent;
}

function checked(options: GuardAgentOptions): GuardAgentOptions {
  assertKnownKeys("guardAgent", options, ["tellModel", "unguarded"]);
  const { tellModel = {}, unguarded = [] } = options;
  assertKnownKeys("tellModel", tellModel, ["denials"]);
  if (typeof (tellModel.denials ?? false) !== "boolean") {
    throw new TypeError("tellModel.denials must be true or false");
  }
  if (!isIdList(unguarded)) throw new TypeError("unguarded must be a list of tool names");
  return { tellModel: { ...tellModel }, unguarded: [...unguarded] };
}

/** An agent that is already under this gate keeps the options that it has. */
function reach(agent: AnyAgent, ward: Ward): void {
  if (!isUnder(agent, ward)) guardGraph(agent, ward);
}

function guardGraph(root: AnyAgent, ward: Ward): void {
  for (const agent of survey(root, ward)) {
    const wards = wardsOf.get(agent);
    if (!wards) takeSeams(agent);
    wardsOf.set(agent, [...(wards ?? []).filter(({ gate }) => gate !== ward.gate), ward]);
    for (const tool of agent.tools) if (tool.type === "function") coverTool(tool);
  }
}

/** Wraps what is on the instance, which a subclass or a remote agent may have put there. */
function takeSeams(agent: AnyAgent): void {
  const { getAllTools, getEnabledHandoffs, getSystemPrompt, clone } = agent;
  const wards = (): readonly Ward[] => wardsOf.get(agent) ?? [];
  const reachAll = (other: AnyAgent): void => {
    for (const ward of wards()) reach(other, ward);
  };
  const adopt = (tool: Tool): void => {
    for (const ward of wards()) {
      const inner = inspectTool(agent, tool, ward);
      if (inner) reach(inner, ward);
    }
    if (tool.type === "function") coverTool(tool);
  };

  const seams: Partial<AnyAgent> = {
    getAllTools: (...args) =>
      reporting(async () => {
        watchServers(agent.mcpServers);
        const tools = await getAllTools.apply(agent, args);
        tools.forEach(adopt);
        return tools;
      }),
    async getEnabledHandoffs(...args) {
      const handoffs = await getEnabledHandoffs.apply(agent, args);
      return handoffs.map((each) => coverHandoff(agent, each, reachAll));
    },
    getSystemPrompt: (...args) => reporting(() => getSystemPrompt.apply(agent, args)),
    // A sandbox agent runs as a clone, which holds its capabilities' tools.
    clone(config) {
      const copy = clone.call(agent, config);
      try {
        reachAll(copy);
      } catch (error) {
        throw reported(error);
      }
      return copy;
    },
  };
  for (const [name, value] of Object.entries(seams)) {
    Object.defineProperty(agent, name, { value, writable: true, configurable: true });
  }

  // These catch what did not come through the seams, such as a tool that a tool search loaded.
  agent.on("agent_tool_start", (_context, tool, { toolCall }) => {
    adopt(tool);
    noteAgent(toolCall, agent);
  });
  agent.on("agent_handoff", assertJudged);
}
