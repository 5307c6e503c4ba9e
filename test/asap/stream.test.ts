import { getEventListeners, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { createAsapStreamClient, streamTaskStreamEnvelopes } from "toolwarden/asap";
import { expect, test, vi } from "vitest";
import { failureOf, provide, replying, serve } from "./fixtures.ts";
import { collect, taskRequest } from "./messages.ts";

const SSE = { "content-type": "text/event-stream" };
const frame = (payload, payload_type = "TaskStream") =>
  `data: ${JSON.stringify({ payload_type, payload })}\n\n`;
const streamOf = (server, { signal, ...options } = {}) =>
  createAsapStreamClient({ baseUrl: server.url, ...options }).stream(taskRequest(), { signal });
const chunksOf = (events) => events.map(({ payload }) => payload.chunk);

/** Writes `text` and keeps the connection open. */
async function holding(text) {
  const server = await serve((_, response) => {
    server.closed = once(response, "close");
    response.writeHead(200, SSE).write(text);
  });
  return server;
}

/** A fetch whose body comes in exactly these pieces. */
const piecewise = (pieces) => async () =>
  new Response(ReadableStream.from(pieces), { headers: SSE });

test("events arrive in order, up to the final one", async () => {
  const provider = await provide({
    prefix: "v1/",
    stream: ({ input }) => [{ chunk: input.q }, { chunk: "!", final: true }, { chunk: "late" }],
  });
  const { signal } = new AbortController();
  expect(chunksOf(await collect(streamOf(provider, { signal })))).toEqual(["hello", "!"]);
  expect(getEventListeners(signal, "abort")).toEqual([]);
});

test.each(["task.stream", "task_stream", "TASK-STREAM"])("%s is a TaskStream", async (type) => {
  const server = await holding(frame({ chunk: "a", final: true }, type));
  const streamUrl = new URL("events", server.url);
  const events = await collect(streamTaskStreamEnvelopes({ streamUrl, envelope: taskRequest() }));
  expect(events).toEqual([{ payload_type: "TaskStream", payload: { chunk: "a", final: true } }]);
  expect(server.requests[0].url).toBe("/events");
});

test("a stream may be split at any byte, with comments and CRLF", async () => {
  const text = `: ping\n\ndata:\n\n${frame({ chunk: "wö🌍" })}${frame({ final: true })}`;
  const bytes = [...Buffer.from(text.replaceAll("\n", "\r\n"))].map((byte) => Uint8Array.of(byte));
  const events = await collect(streamOf(await provide(), { fetch: piecewise(bytes) }));
  expect(chunksOf(events)).toEqual(["wö🌍", ""]);
});

test("a refusal with HTTP 200 throws", async () => {
  await expect(collect(streamOf(await provide()))).rejects.toMatchObject({
    name: "RemoteFatalRPCError",
    code: "asap:transport/handler_not_found",
  });
});

test("a handler's crash throws, after the events that came", async () => {
  const provider = await provide({
    *stream() {
      yield { chunk: "a" };
      throw new Error("crash");
    },
  });
  const seen = [];
  await expect(collect(streamOf(provider), seen)).rejects.toMatchObject({ code: "STREAM_CUT_OFF" });
  expect(chunksOf(seen)).toEqual(["a"]);
  expect(provider.messages).toHaveLength(1);
});

test.each([
  [
    "a failure",
    frame({ chunk: "no funds", final: true, status: "failed" }),
    "TASK_FAILED",
    "no funds",
  ],
  ["a cancellation", frame({ status: "cancelled" }), "TASK_FAILED", "cancelled"],
  ["an event that is not JSON", "data: oops\n\n", "BAD_REPLY", "at the body"],
  ["another payload", frame({}, "task.request"), "BAD_REPLY", "at payload_type"],
  ["a final that is text", frame({ final: "no" }), "BAD_REPLY", "at payload.final"],
  [
    "an RPC error",
    'data: {"jsonrpc":"2.0","error":{"code":-32603,"message":"Oh"}}\n\n',
    "asap:rpc/remote_error",
    "Oh",
  ],
  ["a large event", frame({ chunk: "é".repeat(100) }), "EVENT_TOO_LARGE", "maxEventBytes"],
  ["an endless line", `data: ${"x".repeat(300)}`, "EVENT_TOO_LARGE", "maxEventBytes"],
  ["an endless event", "data: x\n".repeat(300), "EVENT_TOO_LARGE", "maxEventBytes"],
  ["silence", "", "TIMED_OUT", "idleTimeoutMs"],
])("%s throws and closes the connection", async (_, text, code, said) => {
  const server = await holding(frame({ chunk: "a" }) + text);
  const seen = [];
  const stream = streamOf(server, { maxEventBytes: 200, idleTimeoutMs: 300 });
  const error = await failureOf(collect(stream, seen));
  expect([error.code, chunksOf(seen)]).toEqual([code, ["a"]]);
  expect(error.message).toContain(said);
  await server.closed;
});

test("a dropped connection throws, and nothing is sent again", async () => {
  const server = await serve((_, response) => {
    response.writeHead(200, SSE).write(frame({ chunk: "a" }), () => response.destroy());
  });
  await expect(collect(streamOf(server))).rejects.toMatchObject({ code: "CONNECTION_FAILED" });
  expect(server.requests).toHaveLength(1);
});

test("a plain answer is no stream", async () => {
  const server = await replying(200, { jsonrpc: "2.0", result: {} });
  await expect(collect(streamOf(server))).rejects.toMatchObject({ code: "BAD_REPLY" });
});

test("a redirect is refused, and nothing reaches its target", async () => {
  const target = await replying(200, {});
  const server = await replying(307, undefined, { location: target.url.href });
  await expect(collect(streamOf(server))).rejects.toMatchObject({ code: "REDIRECT_REFUSED" });
  expect(target.requests).toEqual([]);
});

test("a 429 is retried with a fresh token", async () => {
  const server = await serve((_, response) => {
    if (server.requests.length === 1) response.writeHead(429, { "retry-after": "0" }).end();
    else response.writeHead(200, SSE).end(frame({ final: true }));
  });
  let signed = 0;
  expect(await collect(streamOf(server, { agentJwt: () => `t${++signed}` }))).toHaveLength(1);
  expect(server.requests.map(({ headers }) => headers.authorization)).toEqual([
    "Bearer t1",
    "Bearer t2",
  ]);
});

test("a provider that never answers times out", async () => {
  const stream = streamOf(await serve(() => {}), { timeoutMs: 30 });
  await expect(collect(stream)).rejects.toThrow("took over 30 ms (timeoutMs)");
});

test("time spent in the caller's loop counts against no limit", async () => {
  const pieces = [frame({ chunk: "a" }), frame({ final: true })].map((text) => Buffer.from(text));
  const stream = streamOf(await provide(), {
    fetch: piecewise(pieces),
    timeoutMs: 50,
    idleTimeoutMs: 50,
  });
  await stream.next();
  await sleep(120);
  expect(await collect(stream)).toHaveLength(1);
});

test("leaving the loop closes the connection", async () => {
  const server = await holding(frame({ chunk: "a" }));
  for await (const { payload } of streamOf(server)) if (payload.chunk === "a") break;
  await expect(server.closed).resolves.toEqual([]);
});

test.each([
  ["is waiting", 1],
  ["has events in hand", 2],
])("an abort ends a stream that %s", async (_, count) => {
  const server = await holding(frame({ chunk: "a" }).repeat(count));
  const controller = new AbortController();
  const stream = streamOf(server, { signal: controller.signal });
  await stream.next();
  const reason = new Error("stop");
  if (count === 1) setTimeout(() => controller.abort(reason), 10);
  else controller.abort(reason);
  await expect(stream.next()).rejects.toBe(reason);
  await server.closed;
});

test("a slow reader holds the provider back", async () => {
  let made = 0;
  const provider = await provide({
    *stream() {
      for (; made < 4000; made++) yield { chunk: "x".repeat(65_536) };
    },
  });
  const stream = streamOf(provider);
  await stream.next();
  await vi.waitFor(async () => {
    const before = made;
    await sleep(100);
    expect(made).toBe(before);
  }, 4000);
  expect(made).toBeLessThan(2000);
  await stream.return();
});

test("an echoed token reaches neither the text nor an error", async () => {
  const agentJwt = "header.claims.signature";
  const server = await holding(
    frame({ chunk: agentJwt }) + frame({ chunk: agentJwt, status: "failed" }),
  );
  const seen = [];
  const error = await failureOf(collect(streamOf(server, { agentJwt }), seen));
  expect(chunksOf(seen)).toEqual(["[token]"]);
  expect(inspect(error, { depth: null })).not.toContain(agentJwt);
});

test.each([
  [{ idleTimeout: 5 }, 'no option "idleTimeout"'],
  [{ maxEventBytes: 0 }, "maxEventBytes must be"],
  [{ baseUrl: "pay.example" }, "http or https URL"],
])("%j is refused when the client is made", (options, message) => {
  expect(() => createAsapStreamClient({ baseUrl: "https://pay.example", ...options })).toThrow(
    message,
  );
});
