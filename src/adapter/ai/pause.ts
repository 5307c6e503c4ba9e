// The SDK's own pause, at a call that waits for one of our approvals. An answer in the messages
// allows nothing: the gate decides again as the call starts.
import type { ModelMessage, Tool, ToolApprovalResponse, ToolModelMessage } from "ai";
import { FatalError } from "../../asap/errors.ts";
import { refusalText } from "../../gate/approvals/text.ts";
import type { ApprovalRef } from "../../gate/approvals/view.ts";
import { ApprovalRequiredError } from "../../gate/errors.ts";
import type { BoundTool, Gate } from "../../gate/gate.ts";
import { assertKnownKeys } from "../../gate/known-keys.ts";
import type { OuterAttempt } from "../../gate/outer.ts";
import type { Steps } from "./stop.ts";

/** A call that the SDK has paused. Plain JSON, to be saved beside the messages. */
export interface Pause {
  tool: string;
  /** The SDK's id for its question. */
  approvalId: string;
  /** The id of our request, for `gate.approvals`. */
  request?: string;
  /** The tool's own `needsApproval`, or your `toolApproval`, asks too. */
  isOwn: boolean;
}

export interface AnswerOptions {
  gate: Pick<Gate, "approvals">;
  /** Answers a pause that `isOwn`. With no answer, it stays paused. */
  answer?(pause: Pause): boolean | undefined | PromiseLike<boolean | undefined>;
}

type NeedsApproval = Extract<Tool["needsApproval"], (...args: never) => unknown>;

/** By a call's input, which the SDK puts in its result as it is. */
const waits = new WeakMap<object, Pick<Pause, "request" | "isOwn">>();

export function pausing(
  name: string,
  gates: readonly BoundTool[],
  own: Tool["needsApproval"],
  isParsed: boolean,
): NeedsApproval {
  return async (input, options) => {
    const isOwn = Boolean(typeof own === "function" ? await own(input, options) : own);
    const approval = await awaitedBy(gates, input, { context: options, isParsed });
    const isResumed = isAnswered(options.messages, options.toolCallId);
    // Version 6 drops a resumed call whose tool no longer says that it needs an approval.
    if (!approval) return isOwn || isResumed;
    if (isResumed) {
      // The SDK cannot pause there again. Thrown from here, this leaves the messages fit to resume.
      const message = `The call to "${name}" needs an approval, whatever the messages say. Request ${approval.id} is pending`;
      throw Object.assign(new ApprovalRequiredError(message), { approval });
    }
    waits.set(Object(input), { request: approval.id, isOwn });
    return true;
  };
}

/** The first pending request that the call waits for. */
async function awaitedBy(
  gates: readonly BoundTool[],
  input: unknown,
  attempt: OuterAttempt,
): Promise<ApprovalRef | undefined> {
  for (const bound of gates.filter(({ canPause, mayAsk }) => canPause && mayAsk)) {
    const { effect, approval } = await bound.prepareOuter(input, attempt);
    // A call that would be refused goes on, and is refused as it starts, with a receipt.
    if (effect === "deny" || effect === "error") break;
    if (effect === "ask" && approval?.status === "pending") return approval;
  }
  return undefined;
}

/** Whether the run was started to carry on from this call. A model may use an id again later. */
function isAnswered(messages: ModelMessage[], toolCallId: string): boolean {
  const last = messages?.at(-1);
  if (last?.role !== "tool") return false;
  const answered = new Set<string>();
  for (const part of last.content) {
    if (part.type === "tool-approval-response" && part.approved) answered.add(part.approvalId);
    if (part.type === "tool-result" && part.toolCallId === toolCallId) return false;
  }
  return messages.some(
    ({ role, content }) =>
      role === "assistant" &&
      typeof content !== "string" &&
      content.some(
        (part) =>
          part.type === "tool-approval-request" &&
          part.toolCallId === toolCallId &&
          answered.has(part.approvalId),
      ),
  );
}

interface RequestPart {
  type: "tool-approval-request";
  approvalId: string;
  isAutomatic?: boolean;
  toolCall: { toolName: string; input: object };
}

/** The calls at which a run has paused. Give it the result itself, not a copy. */
export function pausesOf({ steps }: Steps): Pause[] {
  return (steps.at(-1)?.content ?? [])
    .filter((part): part is RequestPart => part.type === "tool-approval-request")
    .filter(({ isAutomatic }) => !isAutomatic)
    .map(({ approvalId, toolCall }) => ({
      tool: toolCall.toolName,
      approvalId,
      ...(waits.get(toolCall.input) ?? { isOwn: true }),
    }));
}

/** The message that resumes a run, as the store has it. Nothing, while a pause is undecided. */
export async function answerPauses(
  pauses: readonly Pause[],
  options: AnswerOptions,
): Promise<ToolModelMessage | undefined> {
  assertKnownKeys("answerPauses", options, ["gate", "answer"]);
  if (!Array.isArray(pauses) || pauses.length === 0) {
    throw new TypeError("answerPauses takes what pausesOf gave for a run that paused");
  }
  const content: ToolApprovalResponse[] = [];
  for (const pause of pauses) {
    const answer = await answerTo(pause, options);
    if (!answer) return undefined;
    content.push({ type: "tool-approval-response", approvalId: pause.approvalId, ...answer });
  }
  return { role: "tool", content };
}

async function answerTo(
  pause: Pause,
  { gate, answer }: AnswerOptions,
): Promise<Pick<ToolApprovalResponse, "approved" | "reason"> | undefined> {
  if (pause.request !== undefined) {
    const request = await gate.approvals.get(pause.request);
    if (!request) {
      throw new TypeError(
        "This gate's store has no such request. Pass the gate that paused the run",
      );
    }
    const { id, status } = request;
    if (status === "pending") return undefined;
    if (status === "used") {
      const message = `The approval ${id} is used, so this run was resumed before. Carry on from the messages saved last`;
      throw new FatalError({ taxonomyCode: "RUN_ALREADY_RESUMED", message });
    }
    const reason = refusalText(request);
    if (reason) return { approved: false, reason };
    if (!pause.isOwn) return { approved: true };
  }
  const approved = await answer?.(pause);
  return approved === undefined ? undefined : { approved: approved === true };
}
