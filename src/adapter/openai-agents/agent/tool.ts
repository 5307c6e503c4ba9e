// Stands in front of a tool object. It is changed in place, since the SDK knows some tools by
// identity. Agents may share it, so each call asks which gates are over the agent that makes it.
import type { FunctionTool, ToolInputGuardrailDefinition } from "@openai/agents";
import { GuardError } from "../../../gate/errors.ts";
import { chainOf, markChained, noteCaller } from "../marks.ts";
import { guardCall, passCall } from "./call.ts";
import type { Invoke } from "./parse.ts";
import { coverApproval } from "./pause.ts";
import { wardsOf } from "./ward.ts";
import { reporting } from "./watch.ts";

const agentOfCall = new WeakMap<object, { readonly name: string }>();
/** From each `invoke` of ours to the tool that it was made for, and the function behind it. */
const fronts = new WeakMap<Invoke, { tool: FunctionTool; invoke: Invoke }>();

export function noteAgent(toolCall: object, agent: { readonly name: string }): void {
  agentOfCall.set(toolCall, agent);
}

// `invoke` is not told which agent calls, and a guardrail is. This one decides nothing.
const NOTE_AGENT: ToolInputGuardrailDefinition = {
  type: "tool_input",
  name: "toolwarden",
  async run({ agent, toolCall }) {
    noteAgent(toolCall, agent);
    return { behavior: { type: "allow" } };
  },
};

export function coverTool(tool: FunctionTool): void {
  if (!tool.inputGuardrails?.includes(NOTE_AGENT)) {
    tool.inputGuardrails = [...(tool.inputGuardrails ?? []), NOTE_AGENT];
  }
  const front = fronts.get(tool.invoke);
  if (front?.tool === tool) return;
  // A copy of a covered tool may have another name, so it gets a front of its own.
  const invoke = front?.invoke ?? tool.invoke;
  const chainUnder = chainOf(tool);
  coverApproval(tool, invoke);
  tool.invoke = (context, input, details) =>
    reporting(() => {
      const toolCall = details?.toolCall;
      const agent = toolCall && agentOfCall.get(toolCall);
      if (!agent) throw unknownCaller(tool);
      const wards = wardsOf.get(agent) ?? [];
      if (wards.length > 0) noteCaller(toolCall, { agent: agent.name, wards });
      const call = { tool, invoke, agent: agent.name, context, input, details };
      return chainUnder || wards.length === 0 ? passCall(call) : guardCall(wards, call);
    });
  if (chainUnder) markChained(tool, chainUnder);
  fronts.set(tool.invoke, { tool, invoke });
}

function unknownCaller({ name }: FunctionTool): GuardError {
  return new GuardError(
    "identify",
    `The tool "${name}" belongs to a guarded agent, and no agent is known to be calling it. Call it through run(), on a version of @openai/agents that toolwarden supports`,
  );
}
