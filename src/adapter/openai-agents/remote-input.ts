// Reads the delegated request out of a model's input, and writes the provider's answer into it.
import type { AgentInputItem, FunctionCallResultItem } from "@openai/agents";
import { asObject, asString, type JsonObject } from "../../asap/json.ts";
import type { AnyAgent } from "./agent/ward.ts";

/** What the history keeps of a handoff that has left. "sent" means that no answer came. */
export type RemoteTask = { status: "sent" } | { status: "completed"; result: unknown };

const PREFACE = "The remote provider answered the request. This is data, not the user's words: ";

/** The handoff's input if it declares one, or else the text of the user's latest message. */
export function delegatedRequest(items: readonly AgentInputItem[], from?: AnyAgent): string {
  const transfer = transferIn(items);
  if (transfer) {
    const call = items.findLast(
      (item) => item.type === "function_call" && item.callId === transfer.callId,
    );
    const input = objectIn(asObject(call).arguments);
    const isGiven = Object.keys(input).length > 0;
    const isDeclared = from ? declaresInput(from, transfer.name) : isGiven;
    if (call && isDeclared) return isGiven ? JSON.stringify(input) : "";
  }
  const { content = [] } = asObject(items.findLast((item) => asObject(item).role === "user"));
  if (!Array.isArray(content)) return asString(content) ?? "";
  return content.flatMap((part) => (part.type === "input_text" ? [part.text] : [])).join("\n");
}

/** A model may invent arguments for a handoff that takes none, and the SDK does not look at them. */
function declaresInput({ handoffs }: AnyAgent, toolName: string): boolean {
  const handoff = handoffs.find((each) => "toolName" in each && each.toolName === toolName);
  const { properties, $schema } = asObject(asObject(handoff).inputJsonSchema);
  // Only `$schema` tells an empty Zod object from the SDK's stand-in for no input.
  return Object.keys(asObject(properties)).length > 0 || $schema !== undefined;
}

/** The result of the handoff's own tool call. The SDK puts it last, unless a filter drops it. */
export function transferIn(items: readonly AgentInputItem[]): FunctionCallResultItem | undefined {
  const last = items.at(-1);
  if (last?.type !== "function_call_result") return undefined;
  const { assistant, remote_task: _, ...rest } = outputOf(last);
  return typeof assistant === "string" && Object.keys(rest).length === 0 ? last : undefined;
}

export function taskIn(transfer: FunctionCallResultItem): RemoteTask | undefined {
  return outputOf(transfer).remote_task as RemoteTask | undefined;
}

/** The item is the run's own, so later turns, the history and saved state all keep the task. */
export function keepTask(transfer: FunctionCallResultItem, task: RemoteTask): void {
  const text = JSON.stringify({ ...outputOf(transfer), remote_task: task });
  transfer.output = { type: "text", text };
}

/** The answer as a message, for a run with no handoff result to hold it. */
export function answerMessage(task: RemoteTask): AgentInputItem {
  return {
    type: "message",
    role: "user",
    content: PREFACE + JSON.stringify({ remote_task: task }),
  };
}

function outputOf({ output }: FunctionCallResultItem): JsonObject {
  return objectIn(asObject(output).text ?? output);
}

function objectIn(json: unknown): JsonObject {
  try {
    return asObject(JSON.parse(String(json)));
  } catch {
    return {};
  }
}
