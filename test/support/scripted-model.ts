import {
  type AgentOutputItem,
  type Model,
  type ModelRequest,
  type ModelResponse,
  type StreamEvent,
  Usage,
} from "@openai/agents";

export interface ScriptedCall {
  tool: string;
  /** A string is sent as it is, so that a script can send broken JSON. */
  args: unknown;
}

/** One answer of the model: its final text, a tool call, or several calls at once. */
export type Turn = string | ScriptedCall | ScriptedCall[];

/** Plays a script to the real runner, in plain and streamed runs. */
export class ScriptedModel implements Model {
  /** What the runner sent, one request for each turn. */
  readonly requests: ModelRequest[] = [];

  constructor(private readonly turns: readonly Turn[]) {}

  /** The text of every tool result that the model has been shown. */
  get toolResults(): string[] {
    const input = this.requests.at(-1)?.input;
    return (Array.isArray(input) ? input : []).flatMap((item) => {
      if (item.type !== "function_call_result") return [];
      const { output } = item;
      if (typeof output === "string") return [output];
      return ["text" in output ? output.text : JSON.stringify(output)];
    });
  }

  async getResponse(request: ModelRequest): Promise<ModelResponse> {
    return { usage: new Usage(), output: this.next(request) };
  }

  async *getStreamedResponse(request: ModelRequest): AsyncIterable<StreamEvent> {
    const turn = this.turns[this.requests.length];
    const output = this.next(request);
    yield { type: "response_started" };
    if (typeof turn === "string") yield { type: "output_text_delta", delta: turn };
    const usage = { inputTokens: 0, outputTokens: 0, totalTokens: 0 };
    const response = { id: `response-${this.requests.length}`, usage, output };
    yield { type: "response_done", response } as StreamEvent;
  }

  private next(request: ModelRequest): AgentOutputItem[] {
    const number = this.requests.push(request);
    const turn = this.turns[number - 1];
    if (turn === undefined) throw new Error(`The script has no turn ${number}`);
    if (typeof turn === "string") {
      const content = [{ type: "output_text" as const, text: turn }];
      return [{ type: "message", role: "assistant", status: "completed", content }];
    }
    return [turn].flat().map(({ tool, args }, index) => ({
      type: "function_call",
      callId: `call-${number}-${index}`,
      name: tool,
      arguments: typeof args === "string" ? args : JSON.stringify(args),
      status: "completed",
    }));
  }
}
