import { PassThrough } from "node:stream";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { onTestFinished } from "vitest";
import { McpProxy } from "../../src/adapter/mcp/proxy.ts";

export const INFO = { name: "bank", version: "1" };
export const says = (text, more = {}) => ({ content: [{ type: "text", text }], ...more });
export const refusalOf = (result) => result._meta?.["toolwarden/refusal"];

/** The log as lines such as "allow pay" and "ran". */
export const storyOf = (receipts) =>
  receipts.map(({ kind, effect, tool, status }) =>
    kind === "decision" ? `${effect} ${tool}` : (status ?? kind),
  );

export async function connect(transport) {
  const client = new Client(INFO);
  await client.connect(transport);
  onTestFinished(() => client.close());
  return client;
}

export async function clientOf(server) {
  const [near, far] = InMemoryTransport.createLinkedPair();
  await server.connect(far);
  return connect(near);
}

/** The proxy in this process, with the streams that each side reads and writes. */
export function proxied(gate, options = {}) {
  const [fromClient, toClient, fromServer, toServer] = [0, 1, 2, 3].map(() => new PassThrough());
  const proxy = new McpProxy(
    { input: fromClient, output: toClient },
    { input: fromServer, output: toServer },
    { gate, shows: () => true, log() {}, ...options },
  );
  const done = Promise.all([proxy.readClient(), proxy.readServer()]);
  onTestFinished(async () => {
    fromClient.end();
    fromServer.end();
    await done;
  });
  return { client: [toClient, fromClient], server: [toServer, fromServer] };
}
