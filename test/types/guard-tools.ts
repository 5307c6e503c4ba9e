// Checked by `npm run typecheck`, never run.
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { generateText, streamText, tool } from "ai";
import { createAgent, tool as langchainTool } from "langchain";
import { guard, policy } from "toolwarden";
import { guardTools, pausesOf, refusalOf, stopOnRefusal } from "toolwarden/ai";
import * as langchain from "toolwarden/langchain";
import { expectTypeOf } from "vitest";
import { z } from "zod";

const gate = guard([policy({ version: 1, rules: [] })]);
const schema = z.object({ amount: z.number() });

const pay = tool({ inputSchema: schema, execute: async () => ({ id: "ledger-1" }) });
const tools = guardTools({ pay }, gate);
expectTypeOf(tools).toEqualTypeOf<{ pay: typeof pay }>();
const result = await generateText({
  model: "any",
  prompt: "Pay",
  tools,
  stopWhen: (run) => !!refusalOf(run),
});
for (const { input, output } of result.staticToolResults) {
  expectTypeOf(input).toEqualTypeOf<{ amount: number }>();
  expectTypeOf(output).toEqualTypeOf<{ id: string }>();
}
streamText({
  model: "any",
  prompt: "Pay",
  tools,
  prepareStep: stopOnRefusal,
  onEnd: (run) => void pausesOf(run),
});
// @ts-expect-error The AI SDK's tools come by name.
guardTools([pay], gate);

const send = langchainTool(() => 1, { name: "send", schema });
const list = langchain.guardTools([send, { type: "web_search" }], gate);
expectTypeOf(list[0]).toEqualTypeOf<typeof send>();
createAgent({ model: "any", tools: list, middleware: [langchain.stopOnRefusal] });
new ToolNode(langchain.guardTools([send], gate));
// @ts-expect-error LangChain's come in a list.
langchain.guardTools({ send }, gate);
