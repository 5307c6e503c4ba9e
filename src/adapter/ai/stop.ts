// The SDK turns a tool's error into text for the model, and carries on.
import type { ModelMessage } from "ai";
import type { ToolwardenError } from "../../gate/errors.ts";
import { refusalIn } from "../../gate/front.ts";

/** A result of `generateText`, or what `stopWhen` and `onEnd` are given. */
export interface Steps {
  readonly steps: readonly { readonly content: readonly { readonly type: string }[] }[];
}

/** By the messages of its run: a resumed call belongs to no step, so only text is left of its error. */
const refusals = new WeakMap<object, ToolwardenError>();

export function noteRefusal(messages: readonly object[] | undefined, error: unknown): void {
  const refusal = refusalIn(error);
  if (!messages || !refusal || refusals.has(messages)) return;
  refusals.set(messages, refusal);
  refusals.set(messages.at(-1) ?? messages, refusal);
}

/** The first call of the last step that was refused, or that the gate could not decide. */
export function refusalOf({ steps }: Steps): ToolwardenError | undefined {
  return steps
    .at(-1)
    ?.content.map((part) =>
      part.type === "tool-error" && "error" in part ? refusalIn(part.error) : undefined,
    )
    .find(Boolean);
}

/** A `prepareStep` that throws a refusal to the host before the model can read it. */
export function stopOnRefusal(run: Steps & Start): undefined {
  const refusal = run.steps.length > 0 ? refusalOf(run) : refusalOfResumed(run);
  if (refusal) throw refusal;
}

interface Start {
  readonly initialMessages?: object;
  readonly messages: readonly ModelMessage[];
}

function refusalOfResumed({ initialMessages, messages }: Start): ToolwardenError | undefined {
  if (initialMessages) {
    const refusal = refusals.get(initialMessages);
    refusals.delete(initialMessages);
    return refusal;
  }
  // Version 6 gives only a new list, which ends in the host's answer and the calls' results.
  const [answer, results] = messages.slice(-2);
  const hasFailed =
    results?.role === "tool" &&
    results.content.some(
      (part) => part.type === "tool-result" && part.output.type.startsWith("error"),
    );
  return answer && hasFailed ? refusals.get(answer) : undefined;
}
