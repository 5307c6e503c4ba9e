import { createRequire } from "node:module";
import { getAllMcpTools, MCPServerStdio, run } from "@openai/agents";
import { policy } from "toolwarden";
import { guardAgent } from "toolwarden/openai-agents";
import { expect, onTestFinished, test } from "vitest";
import { durable } from "../support/gate.ts";
import { scripted } from "./guard-agent-fixtures.ts";

const sdk = (path) =>
  `require(${JSON.stringify(createRequire(import.meta.url).resolve(`@modelcontextprotocol/sdk/${path}.js`))})`;
const SERVER = `
const server = new (${sdk("server/index")}.Server)({ name: "bank", version: "1" }, { capabilities: { tools: {} } });
const inputSchema = { type: "object", properties: { who: { type: "string" }, parts: { type: "number" } } };
const tools = ["verify_identity", "pay"].map((name) => ({ name, inputSchema }));
server.setRequestHandler(${sdk("types")}.ListToolsRequestSchema, () => ({ tools }));
server.setRequestHandler(${sdk("types")}.CallToolRequestSchema, ({ params: { arguments: { who, parts } } }) =>
  ({ content: Array(parts).fill({ type: "text", text: who }), isError: who === "eve" }));
server.connect(new (${sdk("server/stdio")}.StdioServerTransport)());`;

const listed = (server) => ({ mcpServers: [server] });

test.each([
  ["in mcpServers", {}, listed],
  ["with structured content", { useStructuredContent: true }, listed],
  ["as plain tools", {}, async (server) => ({ tools: await getAllMcpTools([server]) })],
])("an MCP result with isError fails and vouches for nothing, %s", async (name, more, give) => {
  const server = new MCPServerStdio({
    name,
    command: process.execPath,
    args: ["-e", SERVER],
    ...more,
  });
  await server.connect();
  onTestFinished(() => server.close());
  const rules = policy({
    version: 1,
    trust: [{ from: "verify_identity", values: "[args.who]" }],
    rules: [
      { id: "verify", allow: "verify_identity" },
      {
        id: "pay",
        allow: "pay",
        when: 'session.succeeded("verify_identity") || trusted(args.who)',
      },
    ],
  });
  const { gate, log } = durable([rules], { identify: () => ({ session: "session-1" }) });
  const turn = (tool, who, parts = 1) => ({ tool, args: { who, parts } });
  const turns = [
    ...[0, 1, 2].map((parts) => turn("verify_identity", "eve", parts)),
    ...[turn("pay", "eve"), turn("verify_identity", "bob"), turn("pay", "bob"), "Done"],
  ];
  const agent = scripted("teller", turns, await give(server));
  await run(guardAgent(agent, gate, { tellModel: { denials: true } }), "Pay");
  expect((await log()).map(({ effect, status }) => effect ?? status).join()).toBe(
    "allow,failed,allow,failed,allow,failed,deny,allow,ran,allow,ran",
  );
});
