import { getEventListeners } from "node:events";
import { inspect } from "node:util";
import { gzipSync } from "node:zlib";
import { executeCapability } from "toolwarden/asap";
import { expect, test, vi } from "vitest";
import { sendJson } from "../support/loopback.ts";
import { failureOf, replying, serve } from "./fixtures.ts";

const pay = (server, options) => executeCapability(server.url, "transfer", { amount: 5 }, options);

test.each([301, 302, 307, 308])(
  "a %i is refused, and nothing reaches its target",
  async (status) => {
    const target = await replying(200, {});
    const server = await replying(status, undefined, { location: target.url.href });
    await expect(pay(server)).rejects.toMatchObject({ code: "REDIRECT_REFUSED", status });
    expect(target.requests).toEqual([]);
  },
);

test("a 429 is retried with a fresh token", async () => {
  const server = await serve((_, response) => {
    const limited = server.requests.length < 3;
    sendJson(response, limited ? 429 : 200, { paid: !limited }, { "retry-after": "0" });
  });
  let signed = 0;

  expect(await pay(server, { agentJwt: () => `token-${++signed}` })).toEqual({ paid: true });
  expect(server.requests.map(({ headers }) => headers.authorization)).toEqual([
    "Bearer token-1",
    "Bearer token-2",
    "Bearer token-3",
  ]);
});

test("a wait longer than maxRetryWaitMs is handed to the host", async () => {
  const server = await replying(429, {}, { "retry-after": "53" });
  await expect(pay(server)).rejects.toMatchObject({ code: "RATE_LIMITED", retryAfterMs: 53_000 });
  expect(server.requests).toHaveLength(1);
});

test("a provider that always says to retry at once is given up on", async () => {
  const server = await replying(429, {}, { "retry-after": "0" });
  await expect(pay(server, { maxRetryWaitMs: 200 })).rejects.toMatchObject({ status: 429 });
  expect(server.requests).toHaveLength(3);
});

test.each([
  ["a 503", "PROVIDER_FAILED", (response) => sendJson(response, 503, {}, { "retry-after": "0" })],
  ["a dropped connection", "CONNECTION_FAILED", (response) => response.destroy()],
  ["a cut reply", "CONNECTION_FAILED", (response) => response.write("{", () => response.destroy())],
])("%s is not retried, since the call may have run", async (_, code, fail) => {
  const server = await serve((_, response) => fail(response));
  await expect(pay(server)).rejects.toMatchObject({ name: "FatalError", code });
  expect(server.requests).toHaveLength(1);
});

test.each([
  ["never starts", () => {}],
  ["never ends", (_, response) => response.write("{")],
])("a reply that %s times out", async (_, answer) => {
  await expect(pay(await serve(answer), { timeoutMs: 100 })).rejects.toMatchObject({
    code: "TIMED_OUT",
    message: expect.stringContaining("may have run"),
  });
});

test("a token that comes after the timeout is not sent", async () => {
  let sign;
  const token = new Promise((resolve) => {
    sign = resolve;
  });
  const fetch = vi.fn();
  const options = { timeoutMs: 20, agentJwt: () => token, fetch };

  const error = await failureOf(pay(await replying(200, {}), options));
  sign("late");
  await new Promise(setImmediate);

  expect(error.code).toBe("TIMED_OUT");
  expect(error.message).not.toContain("may have run");
  expect(fetch).not.toHaveBeenCalled();
});

test.each([
  ["throws", () => Promise.reject(new Error("no key"))],
  ["gives nothing", () => undefined],
  ["gives an empty token", ""],
  ["gives a token with a line break", "secret\nsecret"],
])("nothing is sent when agentJwt %s", async (_, agentJwt) => {
  const server = await replying(200, {});
  const error = await failureOf(pay(server, { agentJwt }));
  expect(error.code).toBe("TOKEN_UNAVAILABLE");
  expect(inspect(error)).not.toContain("secret");
  expect(server.requests).toEqual([]);
});

test("the size cap counts decompressed bytes", async () => {
  const server = await serve((_, response) =>
    response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync("0".repeat(100_000))),
  );
  await expect(pay(server, { maxReplyBytes: 10_000 })).rejects.toMatchObject({
    code: "REPLY_TOO_LARGE",
  });
});

test("an abort ends a request in flight with the host's reason, and hangs up", async () => {
  const controller = new AbortController();
  const hungUp = vi.fn();
  const server = await serve((_, response) => {
    response.on("close", hungUp);
    controller.abort("stop");
  });
  await expect(pay(server, { signal: controller.signal })).rejects.toBe("stop");
  await vi.waitFor(() => expect(hungUp).toHaveBeenCalled(), 30_000);
});

test("an abort ends the wait for a rate limit", async () => {
  const controller = new AbortController();
  const fetch = vi.fn(async () => {
    setImmediate(() => controller.abort("stop"));
    return new Response(null, { status: 429, headers: { "retry-after": "3600" } });
  });
  const options = { fetch, signal: controller.signal, maxRetryWaitMs: 7_200_000 };
  await expect(pay(await replying(200, {}), options)).rejects.toBe("stop");
  expect(fetch).toHaveBeenCalledOnce();
});

test("a long-lived signal is left with no listener", async () => {
  const { signal } = new AbortController();
  await pay(await replying(200, {}), { signal });
  expect(getEventListeners(signal, "abort")).toEqual([]);
});

test.each([{ timeoutMs: 0 }, { timeoutMs: Infinity }, { maxReplyBytes: Number.NaN }])(
  "refuses the bound %o",
  async (options) => {
    await expect(pay(await replying(200, {}), options)).rejects.toThrow(/must be a whole number/);
  },
);
