// One call of a function tool: find its real arguments, admit it, run it, settle it.
import { type FunctionTool, type RunContext, ToolTimeoutError } from "@openai/agents";
import { asapErrorFunction, toolErrorFunction } from "../error-function.ts";
import { assertNotOvertaken } from "../resume-once.ts";
import { pointOf } from "../saved.ts";
import { type Admitted, admitAll } from "./admit.ts";
import { isAgentTool } from "./agent-tool.ts";
import { isMcpFailure } from "./mcp.ts";
import { type Details, type Invoke, parserOf, readArguments } from "./parse.ts";
import type { Ward } from "./ward.ts";
import { type Watch, watch } from "./watch.ts";

export interface ToolCall {
  readonly tool: FunctionTool;
  /** The tool's own, with no gate in front. */
  readonly invoke: Invoke;
  readonly agent: string;
  readonly context: RunContext;
  readonly input: string;
  readonly details: Details;
}

export async function guardCall(wards: readonly Ward[], call: ToolCall): Promise<unknown> {
  const { tool, invoke, agent, context, input, details } = call;
  const parser = await parserOf(invoke);
  let args: unknown;
  let unparsed: unknown;
  try {
    ({ args, unparsed } = await readArguments(tool, invoke, context, input));
  } catch (error) {
    return answer(call, error, toolErrorFunction(context, error));
  }

  const signal = details?.signal;
  const mayPause = isAgentTool(tool);
  const saved = mayPause ? details?.resumeState : undefined;
  const continues = saved && pointOf(tool.name, saved);
  const attempt = { context, agent, signal, unparsed, mayPause, continues };
  const admitted = await admitAll(wards, tool, args, attempt);
  if ("error" in admitted) {
    const { ward, error } = admitted;
    signal?.throwIfAborted(); // The SDK knows a timeout or a cancelled run by its own reason.
    await assertNotOvertaken(details?.toolCall?.callId, error);
    return answer(call, error, asapErrorFunction(ward.tellModel)(context, error));
  }
  return run(admitted, call, parser ? parser.pin(details, args) : details);
}

/** No gate is in front of this call, but a refusal inside an `asTool` must still get out. */
export async function passCall(call: ToolCall): Promise<unknown> {
  const { tool, invoke, agent, context, input, details } = call;
  if (!isAgentTool(tool)) return invoke.call(tool, context, input, details);
  const seen: Watch = { agent };
  const result = await watch(seen, () => invoke.call(tool, context, input, details));
  if (seen.refusal) throw seen.refusal;
  return result;
}

async function run(admitted: Admitted, call: ToolCall, details: Details): Promise<unknown> {
  const { tool, invoke, context, input } = call;
  const signal = details?.signal;
  // The SDK stops waiting, and the tool may never return.
  const onAbort = (): void => {
    const error: unknown = signal?.reason;
    if (error instanceof ToolTimeoutError) admitted.settle({ status: "failed", error });
  };
  if (signal?.aborted) admitted.settle({ status: "not-started", error: signal.reason });
  signal?.throwIfAborted();
  signal?.addEventListener("abort", onAbort);
  const seen: Watch = { agent: call.agent };
  try {
    const result = await admitted.enclose(() =>
      watch(seen, () => invoke.call(tool, context, input, details)),
    );
    // A tool of the user's that caught the refusal itself has dealt with it.
    if (seen.refusal && (seen.swallowed || isAgentTool(tool))) throw seen.refusal;
    if (isAgentTool(tool) && seen.inner?.getInterruptions().length) {
      await admitted.pauseAt(pointOf(tool.name, JSON.stringify(seen.inner)));
    }
    const status = isMcpFailure(result) ? "failed" : seen.swallowed;
    admitted.settle(status ? { status } : { status: "ran", result });
    return result;
  } catch (error) {
    admitted.settle({ status: "failed", error });
    throw error;
  } finally {
    signal?.removeEventListener("abort", onAbort);
  }
}

/** Text for the model. A tool with an output schema cannot answer in text, so it words its own. */
function answer({ tool, context, details }: ToolCall, error: unknown, text: string): unknown {
  if (!tool.outputSchema) return text;
  if (!tool.errorFunction) throw error;
  return tool.errorFunction(context, error, details);
}
