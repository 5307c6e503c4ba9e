// Three refunds under the AI SDK: one runs, one waits for a manager, one is denied.
import { fileURLToPath } from "node:url";
import { generateText, isStepCount, type ModelMessage, type ToolExecutionOptions, tool } from "ai";
import { createSigner, generateKeyPair, guard, isGateError, loadPolicy } from "toolwarden";
import { answerPauses, guardTools, pausesOf, stopOnRefusal } from "toolwarden/ai";
import { sqliteStore } from "toolwarden/sqlite";
import { z } from "zod";
import { scriptedModel } from "./model.ts";

const gate = guard([await loadPolicy(fileURLToPath(new URL("policy.yaml", import.meta.url)))], {
  store: sqliteStore(":memory:"),
  signer: createSigner(generateKeyPair("example.com/shop").privateKey),
  identify: ({ context }: ToolExecutionOptions<{ user: string }>) => ({
    principal: { id: context.user },
  }),
});

const refund = tool({
  inputSchema: z.object({ amount: z.number() }),
  contextSchema: z.object({ user: z.string() }),
  execute({ amount }) {
    console.log(`Refunded ${amount}`);
    return "Refunded";
  },
});
const tools = guardTools({ refund }, gate);

for (const amount of [20, 500, 5000]) {
  const model = scriptedModel([[{ tool: "refund", args: { amount } }], "Done"]);
  const run = (messages: ModelMessage[]) =>
    generateText({
      model,
      tools,
      messages,
      toolsContext: { refund: { user: "support-1" } },
      stopWhen: isStepCount(5),
      prepareStep: stopOnRefusal,
    });
  const messages: ModelMessage[] = [{ role: "user", content: `Refund ${amount}` }];
  try {
    const result = await run(messages);
    const pauses = pausesOf(result);
    if (!pauses[0]?.request) continue;

    console.log(`${amount} waits for a manager`);
    const approver = { id: "manager-1", roles: ["manager"] };
    await gate.approvals.approve(pauses[0].request, { approver });
    const answer = await answerPauses(pauses, { gate });
    if (answer) await run([...messages, ...result.responseMessages, answer]);
  } catch (error) {
    if (!isGateError(error)) throw error;
    console.log(`${amount} ends in ${error.code}`);
  }
}
await gate.close();
