// The proxy is a process of its own, so both sides of its row are real child processes on stdio.
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { type Gate, generateKeyPair } from "toolwarden";
import { guardServer } from "toolwarden/mcp";
import { payServer } from "./mcp-server.ts";
import { compare, expectSame, type Side, scratchFile } from "./measure.ts";

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

async function connect(transport: Transport) {
  const client = new Client({ name: "bench", version: "1" });
  await client.connect(transport);
  const pay = async (amount = 5): Promise<unknown> => {
    const { content, isError } = await client.callTool({ name: "pay", arguments: { amount } });
    return isError ? "refused" : (content as { text: string }[])[0]?.text;
  };
  return { client, pay };
}

export async function guardServerRow(gate?: Gate): Promise<() => Promise<unknown>> {
  const server = payServer();
  if (gate) guardServer(server, gate);
  const [near, far] = InMemoryTransport.createLinkedPair();
  await server.connect(far);
  return (await connect(near)).pay;
}

export async function proxyRow(policy: object, isDurable: boolean, turns: number): Promise<void> {
  const file = `${scratchFile()}.json`;
  writeFileSync(file, JSON.stringify(policy));
  const server = ["--import", "tsx", here("mcp-server.ts"), "--stdio"];
  const store = isDurable ? ["--store", scratchFile()] : [];
  const proxy = [here("../dist/cli.js"), "mcp", "--policy", file, ...store, "--", process.execPath];
  const env = { TOOLWARDEN_KEY: generateKeyPair("example.com/bench").privateKey };
  const open = (args: string[]) =>
    connect(new StdioClientTransport({ command: process.execPath, args, env, stderr: "ignore" }));
  const [plain, guarded] = [await open(server), await open([...proxy, ...server])];
  expectSame("A call over the cap", await guarded.pay(500), "refused");
  const sideOf =
    ({ pay }: typeof plain): Side =>
    async () =>
    async () =>
      expectSame("The result", await pay(), "paid");
  await compare("MCP, toolwarden mcp on stdio", turns, [sideOf(plain), sideOf(guarded)]);
  await Promise.all([plain.client.close(), guarded.client.close()]);
}
