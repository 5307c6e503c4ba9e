// Three refunds under LangChain: one runs, one waits for a manager, one is denied.
import { fileURLToPath } from "node:url";
import { MemorySaver } from "@langchain/langgraph";
import { createAgent, tool } from "langchain";
import { createSigner, generateKeyPair, guard, loadPolicy } from "toolwarden";
import { approvalsOf, findToolwardenError, guardTools, stopOnRefusal } from "toolwarden/langchain";
import { sqliteStore } from "toolwarden/sqlite";
import { z } from "zod";
import { scriptedModel } from "./model.ts";

const gate = guard([await loadPolicy(fileURLToPath(new URL("policy.yaml", import.meta.url)))], {
  store: sqliteStore(":memory:"),
  signer: createSigner(generateKeyPair("example.com/shop").privateKey),
  identify: ({ context }: { context: { user: string } }) => ({ principal: { id: context.user } }),
});

const refund = tool(
  ({ amount }) => {
    console.log(`Refunded ${amount}`);
    return "Refunded";
  },
  { name: "refund", schema: z.object({ amount: z.number() }) },
);
const tools = guardTools([refund], gate);

for (const amount of [20, 500, 5000]) {
  const agent = createAgent({
    model: scriptedModel({ tool: "refund", args: { amount } }),
    tools,
    contextSchema: z.object({ user: z.string() }),
    middleware: [stopOnRefusal],
    checkpointer: new MemorySaver(),
  });
  const config = {
    configurable: { thread_id: `refund-${amount}` },
    context: { user: "support-1" },
  };
  try {
    const messages = [{ role: "user", content: `Refund ${amount}` }];
    const [request] = approvalsOf(await agent.invoke({ messages }, config));
    if (!request) continue;

    console.log(`${amount} waits for a manager`);
    await gate.approvals.approve(request, { approver: { id: "manager-1", roles: ["manager"] } });
    await agent.invoke(null, config);
  } catch (thrown) {
    const error = findToolwardenError(thrown);
    if (!error) throw thrown;
    console.log(`${amount} ends in ${error.code}`);
  }
}
await gate.close();
