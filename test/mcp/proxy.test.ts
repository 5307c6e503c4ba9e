// The proxy on the wire, with a server that the test plays line by line.
import { createInterface } from "node:readline";
import { policy } from "toolwarden";
import { expect, test } from "vitest";
import { durable } from "../support/gate.ts";
import { proxied, refusalOf, says, storyOf } from "./fixtures.ts";

const rules = [
  { id: "open", allow: ["pay", "ping"] },
  { id: "cap", deny: "pay", when: "args.amount > 100" },
];
const pay = (amount) => ({ name: "pay", inputSchema: { type: "object", properties: { amount } } });
const call = (id, args, name = "pay") =>
  `{"jsonrpc":"2.0","id":${id},"method":"tools/call","params":{"name":"${name}","arguments":${args}}}`;
const PING = '{"jsonrpc":"2.0", "id":"last", "method":"ping"}';

function wire(options) {
  const { gate, log } = durable([policy({ version: 1, rules })]);
  const { client, server } = proxied(gate, options);
  const pages = [[{ name: "wipe", inputSchema: {} }], [pay({ type: "number", default: 7 })]];
  const side = ([input, output], handles = () => false) => {
    const got = [];
    // Like Python's, this reader also ends a line at a carriage return.
    createInterface({ input }).on("line", (line) => handles(line) || got.push(line));
    const send = (line) =>
      output.write(`${typeof line === "string" ? line : JSON.stringify(line)}\n`);
    const text = async () => {
      await expect.poll(() => got.length, { interval: 2, timeout: 8000 }).toBeGreaterThan(0);
      return got.shift();
    };
    return { send, text, next: () => text().then(JSON.parse), end: () => output.end() };
  };
  const far = side(server, (line) => {
    const { id, method, params } = JSON.parse(line);
    const page = Number(params?.cursor ?? 0);
    const result = { tools: pages[page], nextCursor: pages[page + 1] && `${page + 1}` };
    return method === "tools/list" && [far.send({ jsonrpc: "2.0", id, result })];
  });
  return { client: side(client), server: far, pages, log, story: () => log().then(storyOf) };
}

test.each([
  ["a repeated argument", call(1, '{"amount":500,"\\u0061mount":5}'), "same key twice"],
  ["a repeated method", call(1, "{}").replace(/}$/, ',"method":"ping"}'), "same key twice"],
  [
    "a method in another case",
    call(1, "{}").replace('"method"', '"method":"ping","Method"'),
    "only these keys",
  ],
  ["a method in a list", call(1, "{}").replace('"tools/call"', '["tools/call"]'), "must be text"],
  ["an argument in another case", call(1, '{"amount":5,"Amount":500}'), "only in case"],
  ["a name in another case", call(1, '{},"NAME":"wipe"'), "only in case"],
  ["a whole number past 2^53", call(1, '{"account":9007199254740993}'), "more digits"],
  ["a fraction that would be rounded", call(1, '{"amount":100.000000000000000001}'), "more digits"],
  ["a number past the doubles", call(1, '{"amount":1e999}'), "more digits"],
  ["a batch", `[${call(1, '{"amount":5}')}]`, "Batches"],
  ["arguments that are no object", call(1, "[5]"), "as an object"],
  ["a task", call(1, '{},"task":{}'), "as a task"],
  ["broken JSON", call(1, "{amount:5}"), "one JSON object"],
  ["a call with no id", call(1, "{}").replace('"id":1,', ""), undefined],
  ["a call with a null id", call(null, "{}"), undefined],
])("%s never reaches the server", async (name, line, why) => {
  const { client, server, story } = wire();
  client.send(line);
  if (why) expect((await client.next()).error.message).toContain(why);
  // A later call gets there first, and alone.
  client.send(call(2, "{}", "ping"));
  expect((await server.next()).params.name).toBe("ping");
  const isKnownCall = !/method|JSON/.test(name);
  expect(await story()).toEqual([...(isKnownCall ? ["error pay"] : []), "allow ping"]);
});

test("each call of a batch has a receipt that says who and why, without arguments", async () => {
  const { client, log } = wire({ identity: { principal: { id: "teller-1" } } });
  client.send(`[${call(1, '{"pin":"hush-hush"}')},${PING},${call(2, "{}", "wipe")}]`);
  const answers = [await client.next(), await client.next(), await client.next()];
  expect(answers.map(({ id }) => id).sort()).toEqual([1, 2, "last"]);
  const refused = {
    effect: "error",
    principal: "teller-1",
    kept: { reason: answers[0].error.message },
  };
  expect(await log()).toMatchObject(["pay", "wipe"].map((tool) => ({ ...refused, tool })));
  expect(JSON.stringify(await log())).not.toContain("hush-hush");
});

test("a tool that the policy does not fit has a receipt, which alone names the rule", async () => {
  const { client, pages, log } = wire();
  pages[1] = [{ name: "pay", inputSchema: { type: "object", properties: { sum: {} } } }];
  client.send(call(1, '{"sum":5}'));
  expect(await client.text()).toMatch(/^(?!.*cap).*GUARD_FAILED/);
  expect(await log()).toMatchObject([
    { tool: "pay", kept: { reason: expect.stringContaining("cap") } },
  ]);
});

test.each([
  ["null arguments", "null", {}, {}],
  ["a null default that its type excludes", "{}", { type: "string", default: null }, {}],
  ["a null default", "{}", { type: ["string", "null"], default: null }, { note: null }],
])("a call goes through with %s", async (_name, args, note, sent) => {
  const { client, server, pages } = wire();
  pages[0] = [{ name: "ping", inputSchema: { type: "object", properties: { note } } }];
  client.send(call(1, args, "ping"));
  expect((await server.next()).params.arguments).toEqual(sent);
});

test("a call between carriage returns stays inside its message", async () => {
  const { client, server } = wire();
  client.send(`{"jsonrpc":"2.0","id":1,"method":"ping","params":\r${call(2, "{}")}\r}`);
  expect((await server.next()).method).toBe("ping");
});

test("other messages, and a call's result, pass byte for byte", async () => {
  const { client, server } = wire();
  const odd =
    '{"jsonrpc":"2.0", "id":7,"method":"x/y","params":{"n":12345678901234567890,"s":"é\\""}}';
  for (const [from, to] of [
    [client, server],
    [server, client],
  ]) {
    for (const line of [odd, '{"jsonrpc":"2.0","id":7, "result":{"n":1.0}}']) {
      from.send(line);
      expect(await to.text()).toBe(line);
    }
  }
  client.send(call('"$&"', '{"amount":5.50}'));
  const answer = (id) => `{"id": "${id}", "result":{"content":[],"n":12345678901234567890}}`;
  server.send(answer((await server.next()).id));
  expect(await client.text()).toBe(answer("$&"));
});

test("schemas are learnt from every page, and again after a change", async () => {
  const { client, server, pages } = wire();
  client.send(call(1, '{"amount":"5"}'));
  expect((await client.next()).result.content[0].text).toContain("must be number");
  client.send(call(2, "{}"));
  expect((await server.next()).params.arguments).toEqual({ amount: 7 });
  pages[1] = [pay({ type: "number", maximum: 3 })];
  server.send({ jsonrpc: "2.0", method: "notifications/tools/list_changed" });
  expect((await client.next()).method).toContain("list_changed");
  client.send(call(3, '{"amount":5}'));
  expect((await client.next()).result.content[0].text).toContain("must be <= 3");
});

test("while the listing is broken, nothing runs", async () => {
  const { client, server, pages } = wire();
  const [first] = pages.splice(0, 1, undefined);
  client.send(call(1, '{"amount":5}'));
  expect(refusalOf((await client.next()).result).code).toBe("GUARD_FAILED");
  pages[0] = first;
  client.send(call(2, '{"amount":6}'));
  expect((await server.next()).params.arguments).toEqual({ amount: 6 });
});

test("a hidden tool and an unlisted one are still decided", async () => {
  const { client, story } = wire({ shows: (tool) => tool !== "wipe" });
  client.send({ jsonrpc: "2.0", id: 1, method: "tools/list" });
  expect((await client.next()).result).toEqual({ tools: [], nextCursor: "1" });
  for (const name of ["wipe", "secret"]) {
    client.send(call(2, "{}", name));
    expect(refusalOf((await client.next()).result).code).toBe("TOOL_DENIED");
  }
  expect(await story()).toEqual(["deny wipe", "deny secret"]);
});

test("an answer to another request with the same id does not settle a call", async () => {
  const { client, server, story } = wire();
  client.send(call('"last"', "{}"));
  const { id } = await server.next();
  client.send({ jsonrpc: "2.0", id, method: "ping" });
  expect((await client.next()).error.message).toContain("proxy's own");
  client.send(PING);
  server.send({ id: (await server.next()).id, result: {} });
  await client.next();
  expect(await story()).toEqual(["allow pay"]);
  server.send({ id, result: says("no", { isError: true }) });
  expect(await client.next()).toEqual({ id: "last", result: says("no", { isError: true }) });
  expect(await story()).toEqual(["allow pay", "failed"]);
});

test.each([
  ["ran", { result: says("paid") }],
  ["failed", { error: { code: -1, message: "Stopped" } }],
  ["failed", undefined],
])("a cancelled call is %s if the server answers %j", async (status, answer) => {
  const { client, server, story } = wire();
  client.send(call(1, "{}"));
  const { id } = await server.next();
  client.send({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 1 } });
  expect((await server.next()).params).toEqual({ requestId: id });
  if (answer) server.send({ id, ...answer });
  await expect.poll(story, { timeout: 8000 }).toEqual(["allow pay", status]);
  server.send({ id, result: says("late") });
  server.send(PING);
  expect(await client.text()).toBe(PING);
});

test("a server that goes away fails its calls", async () => {
  const { client, server, story } = wire();
  client.send(call(1, "{}"));
  await server.next();
  server.end();
  expect(await client.next()).toMatchObject({ id: 1, error: { code: -32603 } });
  expect(await story()).toEqual(["allow pay", "failed"]);
});
