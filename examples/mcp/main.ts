// A server of your own behind a policy. Run: npx tsx examples/mcp/main.ts
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { guard, policy } from "toolwarden";
import { guardServer } from "toolwarden/mcp";
import { z } from "zod";

const gate = guard([
  policy({ version: 1, rules: [{ id: "small", allow: "refund", when: "args.amount <= 100" }] }),
]);
const server = guardServer(new McpServer({ name: "shop", version: "1.0.0" }), gate);
server.registerTool("refund", { inputSchema: { amount: z.number() } }, ({ amount }) => ({
  content: [{ type: "text", text: `Refunded ${amount}` }],
}));

const client = new Client({ name: "assistant", version: "1.0.0" });
const [near, far] = InMemoryTransport.createLinkedPair();
await Promise.all([server.connect(far), client.connect(near)]);
for (const amount of [40, 4000]) {
  console.log((await client.callTool({ name: "refund", arguments: { amount } })).content);
}
await client.close();
