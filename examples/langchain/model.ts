import { AIMessage, type BaseMessage } from "@langchain/core/messages";
import { fakeModel } from "@langchain/core/testing";

/** Stands in for a real model. It makes these calls, and once they are answered it says "Done". */
export function scriptedModel(...calls: { tool: string; args: object }[]) {
  const answer = (messages: BaseMessage[]): AIMessage => {
    if (messages.at(-1)?.type === "tool") return new AIMessage("Done");
    const tool_calls = calls.map(({ tool, args }, i) => ({ name: tool, args, id: `call-${i}` }));
    return new AIMessage({ content: "", tool_calls });
  };
  return fakeModel().respond(answer).respond(answer).respond(answer);
}
