import { createInterface } from "node:readline";
import fc from "fast-check";
import { guard, isToolwardenError, policy } from "toolwarden";
import * as asap from "toolwarden/asap";
import { createLink } from "toolwarden/console";
import { expect, test } from "vitest";
import { transfer } from "../asap/fixtures.ts";
import { collect, taskRequest } from "../asap/messages.ts";
import { bank, LOCAL, manager, open, signedIn, visitor } from "../console/fixtures.ts";
import { proxied } from "../mcp/fixtures.ts";
import { signer } from "../support/gate.ts";
import { attempt, damaged, damagedJson, fuzz } from "./fuzz.ts";

// Each request goes to the test's own `fetch`, and no further.
const PROVIDER = "https://provider.invalid";
const answering = (body, status, type) => ({
  maxRetryWaitMs: 0,
  fetch: async () => new Response(body, { status, headers: { "content-type": type } }),
});
const problems = [{ type: "missing", loc: ["body", 0], msg: "Required" }];
const data = { validation_errors: problems, supported: ["2.2"], retry_after_ms: 5, reason: "No" };
const REFUSALS = [
  { jsonrpc: "2.0", error: { code: -32602, message: "Invalid params", data } },
  { error: { code: "approval_required", data } },
  { error: { code: "capability_not_granted", data: { required_capability: "pay" } } },
  { error: "constraint_violated", violations: [{ field: "amount", operator: "max" }] },
  { rpc_code: -32001, code: "asap:busy", alternative_agents: ["other"], detail: problems },
];
const event = (payload) => ({ payload_type: "TaskStream", payload });

test.each([
  [{ capabilities: [transfer], next_cursor: 1 }, (o) => asap.listCapabilities(PROVIDER, o)],
  [transfer, (o) => asap.describeCapability(PROVIDER, "transfer", o)],
  [{ jsonrpc: "2.0", result: 1 }, (o) => asap.executeCapability(PROVIDER, "pay", { a: 1 }, o)],
  [{ id: "a", capabilities: { skills: [{ id: "b" }] } }, (o) => asap.fetchManifest(PROVIDER, o)],
  [{ envelope: event({}) }, (o) => asap.sendAsapEnvelope(PROVIDER, taskRequest(), o)],
])("a provider's damaged reply is a result or a typed error (%#)", async (valid, ask) => {
  await ask(answering(JSON.stringify(valid), 200, "application/json"));
  const body = fc.oneof(damagedJson(valid), damagedJson(...REFUSALS));
  const status = fc.constantFrom(200, 200, 200, 400, 403, 429, 503);
  await fuzz(120, fc.tuple(body, status), async ([body, status]) => {
    const { error } = await attempt(() => ask(answering(body, status, "application/json")));
    if (error || status !== 200) expect(error).toSatisfy(isToolwardenError);
  });
});

test("a damaged stream gives text up to a final event, or a typed error", async () => {
  const first = event({ chunk: "a", progress: 0.5, status: "working" });
  const frames = (json) => `data: ${json}\n\ndata: ${JSON.stringify(event({ final: true }))}\n\n`;
  const streams = [
    damaged(frames(JSON.stringify(first))),
    damagedJson(first, ...REFUSALS).map(frames),
  ];
  await fuzz(300, fc.oneof(...streams), async (body) => {
    const options = { baseUrl: PROVIDER, ...answering(body, 200, "text/event-stream") };
    const client = asap.createAsapStreamClient(options);
    const { value, error } = await attempt(() => collect(client.stream(taskRequest())));
    if (error) return expect(error).toSatisfy(isToolwardenError);
    for (const { payload } of value) expect(payload.chunk).toBeTypeOf("string");
    expect(value.at(-1).payload.final).toBe(true);
  });
});

test("no damaged line gets a denied call past the MCP proxy, or stops it", async () => {
  const rules = [{ id: "small", allow: "pay", when: "args.amount <= 100" }];
  const { client, server } = proxied(guard([policy({ version: 1, rules })]));
  const tools = [{ name: "pay", inputSchema: { type: "object", properties: { amount: {} } } }];
  const paid = [];
  createInterface({ input: server[0] }).on("line", (line) => {
    const { id, method, params } = JSON.parse(line);
    if (method === "tools/call") paid.push(params);
    server[1].write(`${JSON.stringify({ jsonrpc: "2.0", id, result: { tools, content: [] } })}\n`);
  });
  const answers = createInterface({ input: client[0] })[Symbol.asyncIterator]();
  const call = (amount, id = 1) => {
    const params = { name: "pay", arguments: { amount } };
    return { jsonrpc: "2.0", id, method: "tools/call", params };
  };
  const cancel = { jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 1 } };
  const noise = damagedJson({ id: 1, result: {} }, { method: "notifications/tools/list_changed" });
  let last = 1e9;
  await fuzz(400, fc.tuple(damagedJson(call(500), cancel), noise), async ([line, fromServer]) => {
    server[1].write(`${fromServer}\n`);
    client[1].write(`${line}\n${JSON.stringify(call(5, ++last))}\n`);
    while (!(await answers.next()).value.includes(`"id":${last}`));
    expect(paid).not.toEqual([]);
    for (const { name, arguments: args } of paid.splice(0)) {
      expect([name, typeof args.amount, args.amount <= 100]).toEqual(["pay", "number", true]);
    }
  });
});

test("a damaged cookie or link signs nobody in", async () => {
  const { store, ask } = bank();
  await ask();
  const app = open(store);
  const { jar } = await signedIn(app, manager(1));
  const cookies = [...jar].filter(([, value]) => value).map((pair) => pair.join("="));
  const inbox = (cookie) => visitor(app).get("/", { headers: { cookie } });
  expect((await inbox(cookies.join("; "))).body).toContain("manager-1");
  await fuzz(150, damaged(cookies.join("; ")), async (text) => {
    const cookie = text.replace(/[^ -~]/g, "%00");
    const { status, body } = await inbox(cookie);
    expect(status).toBeLessThan(500);
    // Base64 spells the same bytes with spaces, with padding or with another last digit.
    const digits = cookie.replace(/[ =]/g, "");
    const isIntact = (each) =>
      each.split(/[=.]/).every((part) => digits.includes(part.slice(0, -1)));
    if (!cookies.some(isIntact)) expect(body).not.toContain("manager-1");
  });

  const link = await createLink({ signer, url: LOCAL, person: manager(2) });
  const token = new URL(link).searchParams.get("link");
  const forged = damaged(token).filter((text) => !text.startsWith(token.slice(0, -1)));
  await fuzz(150, forged, async (text) => {
    // A console slows down a client that keeps failing, so each case has its own.
    const fresh = open(store);
    expect((await visitor(fresh).post("/sign-in", { link: text })).status).toBe(403);
    await fresh.close();
  });
  expect((await visitor(app).spend(link)).status).toBe(303);
});
