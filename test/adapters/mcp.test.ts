import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { guardServer } from "toolwarden/mcp";
import { z } from "zod";
import { clientOf, connect, INFO, proxied, refusalOf, says } from "../mcp/fixtures.ts";
import { adapterSuite } from "./suite.ts";

const userOf = ({ _meta }) => _meta.user;

function high({ name, schema, execute }) {
  const server = new McpServer(INFO);
  server.registerTool(name, { inputSchema: schema }, (args) => says(execute(args)));
  return server;
}

function low({ name, schema, execute }) {
  const server = new Server(INFO, { capabilities: { tools: {} } });
  const tools = [{ name, inputSchema: z.toJSONSchema(schema) }];
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools }));
  server.setRequestHandler(CallToolRequestSchema, ({ params }) => says(execute(params.arguments)));
  return server;
}

function callerOf(client, name) {
  const call = async (args, who) => {
    const params = { name, arguments: args, _meta: { user: who.user } };
    const result = await client.callTool(params, undefined, { signal: who.signal });
    const { code, approval } = refusalOf(result) ?? {};
    if (approval) return { approval: approval.id, resume: () => call(args, who) };
    return result.isError ? { code } : { result: result.content[0].text };
  };
  return call;
}

const guarded = (build) => async (tool) =>
  callerOf(await clientOf(guardServer(build(tool), tool.gate)), tool.name);

adapterSuite("guardServer, McpServer", { userOf, dropsBadArguments: true, start: guarded(high) });
adapterSuite("guardServer, Server", { userOf, start: guarded(low) });
adapterSuite("the MCP proxy", {
  userOf,
  async start(tool) {
    const { client, server } = proxied(tool.gate);
    await high(tool).connect(new StdioServerTransport(...server));
    // This transport is only framing over two streams, so it serves a client too.
    return callerOf(await connect(new StdioServerTransport(...client)), tool.name);
  },
});
