import { Agent, RunContext, RunState, type Tool } from "@openai/agents";
import type { AnyAgent } from "./ward.ts";

const sources = new WeakMap<Tool, AnyAgent | undefined>();

/** Only what `asTool` makes has listeners. */
export function isAgentTool(tool: Tool): boolean {
  return typeof Reflect.get(tool, "on") === "function";
}

/** The agent that an `asTool` tool runs. Undefined for a copy of such a tool. */
export function agentBehind(tool: Tool): AnyAgent | undefined {
  if (!sources.has(tool)) sources.set(tool, lookUp(tool));
  return sources.get(tool);
}

/**
 * The SDK keeps the answer in a private WeakMap, which it reads when it saves a run. So we save an
 * empty run and overhear that read. Nothing is awaited while `get` is replaced.
 */
function lookUp(tool: Tool): AnyAgent | undefined {
  const holder = new Agent({ name: "toolwarden", tools: [tool] });
  const { get } = WeakMap.prototype;
  let found: AnyAgent | undefined;
  try {
    WeakMap.prototype.get = function (key) {
      const value = get.call(this, key);
      if (key === tool && value instanceof Agent) found = value;
      return value;
    };
    new RunState(new RunContext(), "", holder, 1).toJSON();
  } catch {
    // A graph that cannot be saved has still been read. With no answer, the tool is refused.
  } finally {
    Reflect.set(WeakMap.prototype, "get", get);
  }
  return found;
}
