import { simulateReadableStream } from "ai";
import { MockLanguageModelV4 } from "ai/test";

/** One answer of the model: its final text, or tool calls. */
export type Turn = string | { tool: string; args: unknown }[];

const usage = {
  inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 0, text: 0, reasoning: 0 },
};

/** Plays a script in place of a real model. Its last turn repeats. */
export function scriptedModel(turns: readonly Turn[]): MockLanguageModelV4 {
  let played = 0;
  const next = () => {
    const turn = turns[Math.min(played++, turns.length - 1)] ?? "";
    const isText = typeof turn === "string";
    const calls = (isText ? [] : turn).map(({ tool, args }, i) => ({
      type: "tool-call" as const,
      toolCallId: `call-${played}-${i}`,
      toolName: tool,
      input: JSON.stringify(args),
    }));
    const unified = isText ? ("stop" as const) : ("tool-calls" as const);
    return { text: isText ? turn : "", calls, finishReason: { unified, raw: undefined } };
  };
  return new MockLanguageModelV4({
    async doGenerate() {
      const { text, calls, finishReason } = next();
      return {
        content: text ? [{ type: "text", text }] : calls,
        finishReason,
        usage,
        warnings: [],
      };
    },
    async doStream() {
      const { text, calls, finishReason } = next();
      const words = [
        { type: "text-start", id: "text" },
        { type: "text-delta", id: "text", delta: text },
        { type: "text-end", id: "text" },
      ] as const;
      const chunks = [...(text ? words : calls), { type: "finish" as const, finishReason, usage }];
      const delays = { initialDelayInMs: null, chunkDelayInMs: null };
      return { stream: simulateReadableStream({ chunks, ...delays }) };
    },
  });
}
