import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

export function payServer(): McpServer {
  const server = new McpServer({ name: "bank", version: "1" });
  server.registerTool("pay", { inputSchema: { amount: z.number() } }, () => ({
    content: [{ type: "text", text: "paid" }],
  }));
  return server;
}

if (process.argv.includes("--stdio")) await payServer().connect(new StdioServerTransport());
