// Finds every agent that a run can reach from one, and refuses what no gate can stand in front of.
import { Agent, type FunctionTool, type Tool } from "@openai/agents";
import { GuardError } from "../../../gate/errors.ts";
import { chainOf } from "../marks.ts";
import { agentBehind, isAgentTool } from "./agent-tool.ts";
import { offeredHandoff } from "./handoff.ts";
import { type AnyAgent, bind, missingSeam, remoteAgents, type Ward, wardsOf } from "./ward.ts";

const SEAMS = ["getAllTools", "getEnabledHandoffs", "getSystemPrompt", "clone", "on"] as const;

export function isUnder(agent: AnyAgent, { gate }: Ward): boolean {
  return wardsOf.get(agent)?.some((ward) => ward.gate === gate) ?? false;
}

/** The root, and the declared agents that this gate is not yet over. No agent is changed. */
export function survey(root: AnyAgent, ward: Ward): Set<AnyAgent> {
  const agents = new Set([root]);
  const add = (agent: AnyAgent | undefined): void => {
    if (agent && !isUnder(agent, ward)) agents.add(agent);
  };
  for (const agent of agents) {
    assertSeams(agent);
    remoteAgents.get(agent)?.([ward]);
    for (const tool of agent.tools) add(inspectTool(agent, tool, ward));
    for (const entry of agent.handoffs) {
      const [target, via] = "onInvokeHandoff" in entry ? [entry.agent, entry] : [entry];
      if (!remoteAgents.has(target)) bind(ward, offeredHandoff(target, via));
      add(target);
    }
  }
  return agents;
}

/** Binds a tool or refuses it. Returns the agent that it runs, if it runs one. */
export function inspectTool(agent: AnyAgent, tool: Tool, ward: Ward): AnyAgent | undefined {
  const refuse = (why: string): undefined => {
    if (ward.unguarded?.includes(tool.name)) return;
    throw new GuardError(
      "guard",
      `The tool "${tool.name}" of the agent "${agent.name}" cannot be guarded: ${why}. Remove it, or accept that with guardAgent(agent, gate, { unguarded: ["${tool.name}"] })`,
    );
  };
  if (tool.type !== "function") return refuse(`it is a ${tool.type}, not a function tool`);
  if (typeof tool.invoke !== "function") throw missingSeam("a function tool has no invoke");
  if (!chainOf(tool as FunctionTool)?.([ward])) bind(ward, tool as FunctionTool);
  if (!isAgentTool(tool)) return undefined;
  return (
    agentBehind(tool) ?? refuse("it runs an agent that we cannot find, as in a copy of asTool()")
  );
}

function assertSeams(agent: AnyAgent): void {
  if (!(agent instanceof Agent)) {
    throw new TypeError(
      "guardAgent takes an Agent, from the same copy of @openai/agents that toolwarden loads",
    );
  }
  const missing = SEAMS.find((name) => typeof agent[name] !== "function");
  if (missing) throw missingSeam(`an agent has no ${missing}`);
}
