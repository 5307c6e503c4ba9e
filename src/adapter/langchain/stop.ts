import { type ToolCall, ToolMessage } from "@langchain/core/messages";
import { refusalIn } from "../../gate/front.ts";

interface ToolCallRequest {
  toolCall: ToolCall;
  runtime: { signal?: AbortSignal };
}

/** Middleware for `createAgent`. A refusal ends the run, where it would become text for the model. */
export const stopOnRefusal = {
  name: "toolwarden",
  async wrapToolCall<Request extends ToolCallRequest, Result>(
    request: Request,
    handler: (request: Request) => Result,
  ): Promise<Awaited<Result> | ToolMessage> {
    try {
      return await handler(request);
    } catch (error) {
      // Interrupts, bad input and other middleware's errors are LangChain's own to handle.
      const isTheirs = Object(error).is_bubble_up || "~brand" in Object(error);
      if (isTheirs || refusalIn(error) || request.runtime.signal?.aborted) throw error;
      // Under any middleware a tool's own error would end the run too. Without one it does not.
      const { name, id = "" } = request.toolCall;
      return new ToolMessage({ name, tool_call_id: id, status: "error", content: String(error) });
    }
  },
};
