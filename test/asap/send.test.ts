import { inspect } from "node:util";
import { fetchManifest, RemoteFatalRPCError, sendAsapEnvelope } from "toolwarden/asap";
import { expect, test, vi } from "vitest";
import { sendJson } from "../support/loopback.ts";
import { refuseRpc } from "../support/provider/index.ts";
import { failureOf, provide, replying, serve } from "./fixtures.ts";
import { taskRequest } from "./messages.ts";

test("a manifest is fetched from under the prefix, with no token", async () => {
  const provider = await provide({ prefix: "v1/" });
  const agentJwt = vi.fn();
  const manifest = await fetchManifest(provider.url.href.slice(0, -1), { agentJwt });
  expect(manifest.id).toBe("urn:asap:agent:demo-gateway");
  expect(manifest.capabilities.skills.map(({ id }) => id)).toEqual(["echo"]);
  expect(agentJwt).not.toHaveBeenCalled();
});

test.each([
  ["the body", "<html>"],
  ["id", { capabilities: { skills: [] } }],
  ["capabilities.skills.0.id", { id: "a", capabilities: { skills: [{}] } }],
])("a manifest that is wrong at %s is refused", async (where, body) => {
  const error = await failureOf(fetchManifest((await replying(200, body)).url));
  expect(error.code).toBe("BAD_REPLY");
  expect(error.message).toContain(`(at ${where})`);
});

test("a message gets an id and a timestamp, and its answer comes back", async () => {
  const provider = await provide();
  const request = Object.freeze(taskRequest());
  const { envelope } = await sendAsapEnvelope(provider.url, request);

  expect(envelope.payload).toMatchObject({
    status: "completed",
    result: { echoed: { q: "hello" } },
  });
  const [{ headers, text }] = provider.requests;
  const { params } = JSON.parse(text);
  expect(params.envelope).toEqual({
    ...request,
    id: envelope.correlation_id,
    timestamp: expect.any(String),
  });
  expect(headers).toMatchObject({
    "asap-version": "2.2",
    "x-idempotency-key": params.idempotency_key,
  });
});

test("a task that failed is an answer", async () => {
  const provider = await provide({ task: () => ({ status: "failed" }) });
  const { envelope } = await sendAsapEnvelope(provider.url, taskRequest());
  expect(envelope.payload.status).toBe("failed");
});

test("a rate limit is waited out, with a fresh token, and the task runs once", async () => {
  const provider = await provide({
    messageRates: { second: 1 },
    bearer: () => "urn:asap:agent:client",
  });
  let signed = 0;
  const options = { agentJwt: () => `token-${++signed}` };
  await sendAsapEnvelope(provider.url, taskRequest(), options);
  await sendAsapEnvelope(provider.url, taskRequest(), options);

  const tokens = provider.requests.map(({ headers }) => headers.authorization);
  expect(tokens.slice(0, 3)).toEqual(["Bearer token-1", "Bearer token-2", "Bearer token-3"]);
  expect(provider.messages).toHaveLength(2);
});

const hint = { recoverable: true, retry_after_ms: 1 };

test.each([
  ["a full thread pool", 503, { ...hint, rpc_code: -32031 }],
  ["a timeout behind the provider", 200, { jsonrpc: "2.0", error: { code: -32033, data: hint } }],
  ["a 429 met by the handler", 200, { jsonrpc: "2.0", error: { code: 429, data: hint } }],
])("%s is not retried, since the handler may have begun", async (_, status, body) => {
  const server = await replying(status, body);
  const error = await failureOf(sendAsapEnvelope(server.url, taskRequest()));
  expect(error).toMatchObject({ name: "RemoteRecoverableRPCError", retryAfterMs: 1, status });
  expect(server.requests).toHaveLength(1);
});

test("an invalid envelope's error names the field and holds no input", async () => {
  const provider = await provide();
  const payload = {
    conversation_id: "c1",
    skill_id: "echo",
    input: { iban: "DE-secret" },
    extra: 1,
  };
  const error = await failureOf(sendAsapEnvelope(provider.url, taskRequest({}, { payload })));
  expect(error).toBeInstanceOf(RemoteFatalRPCError);
  expect(error.message).toMatch(/^Invalid params: payload: .*extra/);
  expect(inspect(error, { depth: null })).not.toContain("DE-secret");
});

test("a handler's sentence that repeats the input is left out", async () => {
  const said = "No account DE-secret";
  const provider = await provide({
    task: () => refuseRpc(-32034, said, { message: said, error: said }),
  });
  const error = await failureOf(sendAsapEnvelope(provider.url, taskRequest({ iban: "DE-secret" })));
  expect(error.jsonRpcCode).toBe(-32034);
  expect(inspect(error, { depth: null })).not.toContain("DE-secret");
});

test.each([
  [{}, "Invalid request: Authentication required"],
  [{ asapVersion: "9.9" }, "set asapVersion to one of 2.1, 2.2"],
])("a refusal of %j names its cause", async (options, cause) => {
  const provider = await provide({ bearer: () => undefined });
  await expect(sendAsapEnvelope(provider.url, taskRequest(), options)).rejects.toThrow(cause);
});

test("an answer with no envelope is an error that warns against repeating", async () => {
  const server = await serve((_, response) => sendJson(response, 200, { ok: true }));
  await expect(sendAsapEnvelope(server.url, taskRequest())).rejects.toThrow(
    /at envelope.*may have run/,
  );
});

test.each([
  ["hello", {}, "An envelope is an object"],
  [taskRequest(), { agentJWT: "x" }, 'no option "agentJWT"'],
  [taskRequest(), { asapVersion: "2.2\r\nx: y" }, "asapVersion must be"],
])("bad input %# sends nothing", async (envelope, options, message) => {
  const provider = await provide();
  await expect(sendAsapEnvelope(provider.url, envelope, options)).rejects.toThrow(message);
  expect(provider.requests).toEqual([]);
});
