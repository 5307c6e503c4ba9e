import { describeCapability, executeCapability, listCapabilities } from "toolwarden/asap";
import { expect, test, vi } from "vitest";
import { failureOf, provide, replying, transfer } from "./fixtures.ts";

const payment = { amount: 4200, to: "acct-7" };

test("lists a page at a time, with the agent's grants", async () => {
  const provider = await provide({
    capabilities: [transfer, { name: "ping", description: "Ping" }],
  });
  const { agentJwt } = await provider.enroll(["transfer"]);

  const first = await listCapabilities(provider.url, { agentJwt, limit: 1 });
  const last = await listCapabilities(provider.url, { agentJwt, cursor: first.next_cursor });

  expect(first.capabilities).toMatchObject([{ name: "transfer", grant_status: "active" }]);
  expect(last).toEqual({
    capabilities: [{ name: "ping", description: "Ping", grant_status: null }],
  });
});

test.each(["v1", "v1/", "v1//"])("keeps the prefix of a provider at /%s", async (path) => {
  const provider = await provide({ prefix: "v1/" });
  expect(await describeCapability(`${provider.url.origin}/${path}`, "transfer")).toEqual(transfer);
});

test.each([
  ["/v1?key=1", /query/],
  ["/v1#part", /fragment/],
])("refuses a provider at %s", async (path, message) => {
  const provider = await provide();
  await expect(listCapabilities(provider.url.origin + path)).rejects.toThrow(message);
  expect(provider.requests).toEqual([]);
});

test("refuses a URL that is not HTTP or holds a password, without quoting it", async () => {
  const { url } = await provide();
  await expect(listCapabilities(url.host)).rejects.toThrow(/http or https/);
  const error = await failureOf(listCapabilities(`http://user:hunter2@${url.host}`));
  expect(error.message).toMatch(/credentials/);
  expect(error.message).not.toContain("hunter2");
});

test("a token function works for every call, and a fixed token only once", async () => {
  const provider = await provide();
  const { agentJwt } = await provider.enroll(["transfer"]);
  const pay = (token) => executeCapability(provider.url, "transfer", payment, { agentJwt: token });
  const fixed = await agentJwt();

  await Promise.all([pay(agentJwt), pay(agentJwt), pay(fixed)]);

  await expect(pay(fixed)).rejects.toMatchObject({
    code: "UNAUTHENTICATED",
    status: 401,
    message: expect.stringContaining("make agentJwt a function"),
  });
  expect(provider.executions).toHaveLength(3);
});

test.each([[undefined], [null], [[]], ["text"], [{ toJSON: () => null }]])(
  "never sends %o as arguments, which could skip the grant's constraints",
  async (args) => {
    const provider = await provide();
    await expect(executeCapability(provider.url, "transfer", args)).rejects.toThrow(/plain object/);
    expect(provider.requests).toEqual([]);
  },
);

test("a missing grant carries the hook, and does not run it", async () => {
  const provider = await provide();
  const { agentJwt } = await provider.enroll([]);
  const requestCapability = vi.fn();

  const options = { agentJwt, requestCapability };
  const error = await failureOf(executeCapability(provider.url, "transfer", payment, options));

  expect(error).toMatchObject({ code: "CAPABILITY_NOT_GRANTED", requiredCapability: "transfer" });
  expect(requestCapability).not.toHaveBeenCalled();
  await error.requestCapability();
  expect(requestCapability).toHaveBeenCalledExactlyOnceWith("transfer");
});

test("a constraint violation names the field in its message, but not the value", async () => {
  const provider = await provide();
  const constraints = { amount: { max: 100 } };
  const { agentJwt } = await provider.enroll([{ name: "transfer", constraints }]);

  const error = await failureOf(executeCapability(provider.url, "transfer", payment, { agentJwt }));

  expect(error).toMatchObject({ name: "RecoverableError", code: "CONSTRAINT_VIOLATED" });
  expect(error.violations).toMatchObject([{ field: "amount", operator: "max" }]);
  expect(error.message).toContain("amount (max)");
  expect(error.message).not.toContain("4200");
});

test.each([
  [{ paid: true }, { paid: true }],
  [{ error: "part of an ordinary result" }, { error: "part of an ordinary result" }],
  [{ jsonrpc: "2.0", id: 1, result: { paid: true } }, { paid: true }],
  [undefined, null],
])("passes the result %j through", async (body, result) => {
  const { url } = await replying(200, body);
  expect(await executeCapability(url, "transfer", payment)).toEqual(result);
});

test("reads null as unset, and refuses a description that is not one", async () => {
  const nulls = await replying(200, { name: "a", description: "", input_schema: null });
  expect((await describeCapability(nulls.url, "a")).input_schema).toBeUndefined();

  const wrong = await replying(200, { name: "a", description: "", input_schema: "object" });
  await expect(describeCapability(wrong.url, "a")).rejects.toMatchObject({
    code: "BAD_REPLY",
    message: expect.stringContaining("input_schema"),
  });
});
