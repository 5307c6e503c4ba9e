// Gives the library input past its limits, and prints each error.
import { writeFileSync } from "node:fs";
import { PassThrough, Readable } from "node:stream";
import {
  allow,
  createSigner,
  generateKeyPair,
  guard,
  loadPolicy,
  policy,
  verifyLog,
} from "toolwarden";
import { createAsapStreamClient, executeCapability } from "toolwarden/asap";
import { createConsole } from "toolwarden/console";
import { sqliteStore } from "toolwarden/sqlite";
import { McpProxy } from "../../src/adapter/mcp/proxy.ts";
import { collect, taskRequest } from "../asap/messages.ts";

const gate = guard([{ name: "open", check: allow }], { identify: (identity) => identity ?? {} });
const pay = gate.wrap((..._) => "ran", { tool: "pay" });
const keys = generateKeyPair("example.com/test");
const store = sqliteStore(":memory:");
const nested = (depth, wrap) => Array.from({ length: depth }).reduce(wrap, "x");
const when = (when) => policy({ version: 1, rules: [{ id: "only", allow: "pay", when }] });
const file = (text) => {
  writeFileSync("policy.yaml", text);
  return loadPolicy("policy.yaml");
};
async function* endless(start = "") {
  yield Buffer.from(start);
  for (;;) yield Buffer.alloc(65_536, "x");
}
const provider = (type, start) => ({
  fetch: async () =>
    new Response(ReadableStream.from(endless(start)), { headers: { "content-type": type } }),
});
const baseUrl = "https://provider.invalid";

const cases = {
  "long arguments": () => pay({ text: "x".repeat(17 * 2 ** 20) }),
  "arguments that repeat themselves": () => pay(nested(60, (inner) => [inner, inner])),
  "a sparse list": () => pay(new Array(2 ** 32 - 1)),
  "deep arguments": () => pay(nested(100_000, (inner) => [inner])),
  "a long id": () => pay({}, { tenant: "x".repeat(513) }),
  "a long policy file": () => file("#".repeat(5 * 2 ** 20)),
  "a deep policy file": () => file("[".repeat(20_000)),
  "a policy file of aliases": () =>
    file(
      `a0: &a0 [x]\n${Array.from({ length: 40 }, (_, i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}]`).join("\n")}`,
    ),
  "a long condition": () => when(`${"true && ".repeat(2000)}true`),
  "a deep condition": () => when(`${"(".repeat(4900)}true${")".repeat(4900)}`),
  "a long checkpoint": async () => {
    const checkpoint = "\n".repeat(2 ** 24);
    throw (await verifyLog(store, { publicKeys: [keys.publicKey], checkpoint })).damage;
  },
  "an endless reply": () => executeCapability(baseUrl, "pay", {}, provider("application/json")),
  "an endless event": () => {
    const client = createAsapStreamClient({ baseUrl, ...provider("text/event-stream", "data: ") });
    return collect(client.stream(taskRequest()));
  },
  "an endless MCP line": () => {
    const peer = { input: Readable.from(endless()), output: new PassThrough() };
    return new McpProxy(peer, peer, { gate, shows: () => true, log() {} }).readClient();
  },
  "an endless form": async () => {
    const app = createConsole({ store, signer: createSigner(keys.privateKey) });
    const origin = "http://127.0.0.1:4780";
    const headers = { origin, "content-type": "application/x-www-form-urlencoded" };
    const post = { method: "POST", headers, body: ReadableStream.from(endless()), duplex: "half" };
    const { status } = await app.fetch(new Request(`${origin}/sign-in`, post));
    await app.close();
    throw new Error(`HTTP ${status}`);
  },
};

const errors = {};
for (const [name, run] of Object.entries(cases)) {
  try {
    await run();
  } catch (error) {
    errors[name] = `${error.name}: ${error.message.slice(0, 300)}`;
  }
}
console.log(JSON.stringify({ errors, peakMb: process.resourceUsage().maxRSS / 1024 }));
