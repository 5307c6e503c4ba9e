import { randomUUID } from "node:crypto";
import { InMemoryTaskStore } from "@modelcontextprotocol/sdk/experimental/tasks/stores/in-memory.js";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { allow, guard, policy } from "toolwarden";
import { guardServer } from "toolwarden/mcp";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { durable, open } from "../support/gate.ts";
import { clientOf, INFO, refusalOf, says, storyOf } from "./fixtures.ts";

const RULES = [
  { id: "open", allow: ["pay", "ping", "verify", "report"] },
  { id: "blocked", deny: "pay", when: 'args.to == "mallory"', reason: "On the list" },
];
const TO = { inputSchema: { to: z.string() } };
const ok = () => says("ok");

async function shop({ rules = RULES, more = [], options, server, before } = {}) {
  const { gate, log } = durable([policy({ version: 1, rules }), ...more], {
    identify: () => ({ principal: { id: "teller-1" } }),
  });
  server ??= new McpServer(INFO, { capabilities: { tools: {} } });
  before?.(server, gate);
  const client = await clientOf(guardServer(server, gate, options));
  const call = (name, args) => client.callTool({ name, arguments: args });
  return { server, gate, client, call, log, story: () => log().then(storyOf) };
}

test("tools that are registered, updated or renamed later are guarded as they now are", async () => {
  const { server, call, story } = await shop();
  const tool = server.registerTool("ping", {}, ({ requestId }) => says(typeof requestId));
  expect(await call("ping")).toEqual(says("number"));
  tool.update({ name: "pay", paramsSchema: TO.inputSchema, callback: ({ to }) => says(to) });
  expect(await call("pay", { to: "bob" })).toEqual(says("bob"));
  await call("pay", { to: "mallory" });
  tool.update({ paramsSchema: { to: z.string(), n: z.number().default(1) } });
  await call("pay", { to: "bob" });
  tool.update({ name: "wipe" });
  await call("wipe", { to: "bob" });
  expect((await story()).join()).toBe(
    "allow ping,ran,allow pay,ran,deny pay,allow pay,ran,deny wipe",
  );
});

test("guards judge what the tool gets, after transforms and with the same defaults", async () => {
  const { server, call, log } = await shop();
  const inputSchema = { to: z.string().trim(), key: z.string().default(() => randomUUID()) };
  server.registerTool("pay", { inputSchema }, (args) => says(JSON.stringify(args)));
  expect(refusalOf(await call("pay", { to: " mallory " })).code).toBe("TOOL_DENIED");
  const { content } = await call("pay", { to: " bob " });
  expect(JSON.parse(content[0].text)).toEqual((await log())[1].kept.args);
});

const CARD = z.object({ to: z.string(), plate: z.string().meta({ secret: true }) });

test.each([
  ["an object", CARD],
  ["a union", z.union([CARD, z.object({ iban: z.string() })])],
  ["a transform", CARD.transform((card) => ({ ...card }))],
])("a schema that is %s is judged, with its secrets masked", async (_kind, inputSchema) => {
  const { server, call, story, log } = await shop();
  server.registerTool("pay", { inputSchema }, ok);
  for (const to of ["bob", "mallory"]) await call("pay", { to, plate: "hush-hush" });
  expect(await story()).toEqual(["allow pay", "ran", "deny pay"]);
  expect(JSON.stringify(await log())).not.toContain("hush-hush");
});

test("a tool that is swapped while the gate decides does not run", async () => {
  const run = vi.fn(ok);
  const check = () => tool.update({ paramsSchema: { to: z.string().toLowerCase() } }) ?? allow();
  const { server, call } = await shop({ more: [{ name: "swap", check }] });
  const tool = server.registerTool("pay", TO, run);
  expect((await call("pay", { to: "MALLORY" })).isError).toBe(true);
  expect(run).not.toHaveBeenCalled();
});

test.each([false, true])("guarding twice over a wrap decides once; isError %s", async (isError) => {
  const { call, story } = await shop({
    before(server, gate) {
      const pay = gate.wrap(() => says("paid", { isError }), { tool: "pay" });
      guardServer(server.server, gate);
      guardServer(server, gate).registerTool("pay", TO, pay);
      expect(() => guardServer(server, guard([open]))).toThrow("Another gate");
    },
  });
  await call("pay", { to: "bob" });
  expect(await story()).toEqual(["allow pay", isError ? "failed" : "ran"]);
});

const AFTER_VERIFY = [
  { id: "verify", allow: "verify" },
  { id: "verified", allow: "ping", when: 'session.succeeded("verify")' },
];

test("a connection is a session, in which an error result is no success", async () => {
  const { server, client, call, story } = await shop({ rules: AFTER_VERIFY });
  server.registerTool("ping", {}, ok);
  server.registerTool("verify", TO, ({ to }) => says("", { isError: to !== "bob" }));
  for (const to of ["eve", "bob"]) await call("verify", { to }).then(() => call("ping"));
  await client.close();
  await (await clientOf(server)).callTool({ name: "ping" });
  expect((await story()).join()).toBe(
    "allow verify,failed,deny ping,allow verify,ran,allow ping,ran,deny ping",
  );
});

test("stateless HTTP has no session, and identify gets the request's authInfo", async () => {
  const identify = ({ authInfo }) => ({ principal: { id: authInfo.clientId } });
  const { gate, log } = durable([open], { identify });
  const server = guardServer(new McpServer(INFO), gate);
  server.registerTool("ping", {}, ok);
  const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
  await server.connect(transport);
  const request = new Request("http://localhost/", {
    method: "POST",
    headers: { accept: "application/json, text/event-stream", "content-type": "application/json" },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "ping" } }),
  });
  await transport.handleRequest(request, { authInfo: { clientId: "teller-2" } });
  const [{ principal, session }] = await log();
  expect([principal, session]).toEqual(["teller-2", undefined]);
});

test("a task is refused, and a task's tool that is called plainly is guarded", async () => {
  const taskStore = new InMemoryTaskStore();
  onTestFinished(() => taskStore.cleanup());
  const capabilities = { tools: {}, tasks: { requests: { tools: { call: {} } } } };
  const { server, client, call, story } = await shop({
    server: new McpServer(INFO, { capabilities, taskStore }),
  });
  const createTask = vi.fn(async (_args, { taskStore }) => {
    const task = await taskStore.createTask({ pollInterval: 1 });
    await taskStore.storeTaskResult(task.taskId, "completed", says("done"));
    return { task };
  });
  const config = { ...TO, execution: { taskSupport: "optional" } };
  server.experimental.tasks.registerToolTask("pay", config, { createTask });
  const params = { name: "pay", arguments: { to: "bob" }, task: {} };
  await expect(client.request({ method: "tools/call", params }, z.any())).rejects.toThrow("a task");
  await call("pay", { to: "mallory" });
  expect(createTask).not.toHaveBeenCalled();
  expect(await call("pay", { to: "bob" })).toMatchObject(says("done"));
  expect(await story()).toEqual(["error pay", "deny pay", "allow pay", "ran"]);
});

test("a Server's fallback handler is guarded, for names that are not listed", async () => {
  const { server, call, story } = await shop({ server: new Server(INFO) });
  server.fallbackRequestHandler = async () => ok();
  for (const name of ["ping", "wipe"]) await call(name);
  expect(await story()).toEqual(["allow ping", "ran", "deny wipe"]);
});

test.each([undefined, true])("a denial fits an output schema; denials: %s", async (denials) => {
  const { server, client, call } = await shop({ options: { tellModel: { denials } } });
  server.registerTool("pay", { ...TO, outputSchema: { id: z.string() } }, ok);
  await client.listTools();
  const result = await call("pay", { to: "mallory" });
  expect(JSON.stringify(result).includes("On the list")).toBe(!!denials);
  expect(result.isError).toBe(true);
});

test("a tool that the policy does not fit is refused, and only the host hears why", async () => {
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const { server, call, story } = await shop();
  server.registerTool("pay", { inputSchema: { payee: z.string() } }, ok);
  const result = await call("pay", { payee: "mallory" });
  expect(refusalOf(result).code).toBe("GUARD_FAILED");
  expect(JSON.stringify(result)).not.toContain("blocked");
  expect(warn.mock.calls[0][0]).toContain("blocked");
  expect(await story()).toEqual(["error pay"]);
});

test.each([
  (server) => Object.assign(server.server, { _requestHandlers: undefined }),
  (server) => Object.assign(server.server, { _onrequest() {} }),
  (server) => Object.assign(server, { validateToolInput: undefined }),
  (server) => Object.assign(server, { _registeredTools: undefined }),
])("a seam that is gone fails at once: %#", (remove) => {
  const server = new McpServer(INFO);
  remove(server);
  expect(() => guardServer(server, guard([open]))).toThrow("cannot work with this");
});
