import { FatalError } from "../../asap/errors.ts";
import { asObject, asString } from "../../asap/json.ts";
import { cutOff, isTaskStream, throwIfFailed } from "../../asap/stream-payload.ts";

export interface OpenAIAgentsStreamTextDelta {
  readonly type: "text_delta";
  readonly text: string;
}

/**
 * The text of a task's stream. Items of other types are skipped. Text alone cannot show how a task
 * ended, so one that did not finish throws.
 */
export async function* asapStreamToOpenAIAgentsTextStream(
  source: AsyncIterable<unknown>,
): AsyncGenerator<string, void> {
  // A source made by hand may never mention `final`. Then its end is the end.
  let unfinished = false;
  for await (const item of source) {
    const envelope = asObject(item);
    if (!isTaskStream(envelope.payload_type ?? envelope.type)) continue;
    const payload = asObject(envelope.payload);
    throwIfFailed(payload);
    const text = asString(payload.chunk);
    if (text) yield text;
    if (payload.final === true) {
      if (payload.status !== "input_required") return;
      const message = "The provider's task stopped to ask for more input. Send it in a new message";
      throw new FatalError({
        taxonomyCode: "TASK_FAILED",
        message,
        details: { status: payload.status },
      });
    }
    unfinished ||= payload.final === false;
  }
  if (unfinished) throw cutOff();
}

/** The same text, as `text_delta` items. */
export async function* asapStreamToOpenAIAgentsRunStreamChunks(
  source: AsyncIterable<unknown>,
): AsyncGenerator<OpenAIAgentsStreamTextDelta, void> {
  for await (const text of asapStreamToOpenAIAgentsTextStream(source)) {
    yield { type: "text_delta", text };
  }
}
