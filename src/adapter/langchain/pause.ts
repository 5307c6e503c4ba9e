// LangGraph's own pause, at a call that waits for one of our approvals. A resume runs the node again,
// so the gate decides again, and no resume value allows anything.
import { AsyncLocalStorage } from "node:async_hooks";
import { AIMessage } from "@langchain/core/messages";
import type { ToolRunnableConfig } from "@langchain/core/tools";
import type { ApprovalRef } from "../../gate/approvals/view.ts";
import { isGateError } from "../../gate/errors.ts";
import type { OuterAdmission } from "../../gate/outer.ts";

/** The value of our interrupts. It holds no arguments. */
export interface ApprovalInterrupt {
  type: "toolwarden.approval";
  tool: string;
  approval: ApprovalRef;
}

/** LangGraph adds these, so we need not load it. */
export interface Config extends ToolRunnableConfig {
  interrupt?(value: ApprovalInterrupt): unknown;
  state?: unknown[] | { messages?: unknown };
}

const insideTool = new AsyncLocalStorage<true>();

/** A pause inside a guarded tool would have that tool run, and be charged, again. */
export function withoutPauses(admission: OuterAdmission): OuterAdmission {
  return { ...admission, enclose: (run) => insideTool.run(true, admission.enclose, run) };
}

/** Throws an interrupt if the call waits for an approval and can pause, or else the error. */
export function pauseFor(error: unknown, tool: string, config: Config): never {
  const approval = isGateError(error) && error.code === "APPROVAL_REQUIRED" && error.approval;
  if (!approval || !config.interrupt || insideTool.getStore() || !isAlone(tool, config))
    throw error;
  try {
    // It returns once for each value that the node was resumed with, and then throws.
    for (;;) config.interrupt({ type: "toolwarden.approval", tool, approval });
  } catch (thrown) {
    throw Object(thrown).lc_error_code === "MISSING_CHECKPOINTER" ? error : thrown;
  }
}

/** Whether the node is known to run this call and no other, which a resume would run again. */
function isAlone(tool: string, { toolCall, state, configurable }: Config): boolean {
  if (toolCall?.name !== tool || !state) return false;
  if (configurable?.__pregel_scratchpad?.currentTaskInput?.lg_tool_call) return true;
  const messages = Array.isArray(state) ? state : state.messages;
  if (!Array.isArray(messages)) return false;
  const turn = messages.findLast((each) => AIMessage.isInstance(each));
  return turn?.tool_calls?.length === 1;
}

/** The ids of the requests that a run waits for. It takes a result, or a chunk of `updates`. */
export function approvalsOf(result: object): string[] {
  const { __interrupt__: interrupts = [] } = result as {
    __interrupt__?: { value?: ApprovalInterrupt }[];
  };
  const ids = interrupts.flatMap(({ value }) =>
    value?.type === "toolwarden.approval" ? [value.approval.id] : [],
  );
  return [...new Set(ids)];
}
