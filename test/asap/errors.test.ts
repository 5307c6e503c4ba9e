import { inspect } from "node:util";
import { isToolwardenError } from "toolwarden";
import {
  ApprovalRequiredError,
  executeCapability,
  FatalError,
  RecoverableError,
  RemoteFatalRPCError,
  RemoteRecoverableRPCError,
} from "toolwarden/asap";
import { expect, test } from "vitest";
import { failureOf, replying } from "./fixtures.ts";

const TOKEN = "header.claims.signature";

async function errorFor(status, body) {
  const { url } = await replying(status, body);
  const args = { amount: 4200, payee: { account: "Acct-7" } };
  const error = await failureOf(executeCapability(url, "transfer", args, { agentJwt: TOKEN }));
  expect(isToolwardenError(error)).toBe(true);
  return error;
}

const rpc = (code, message, data) => ({ jsonrpc: "2.0", id: 1, error: { code, message, data } });

test("a provider's request for approval keeps its detail", async () => {
  const data = { reason: "Large payment", approval_url: "https://pay.example/approve" };
  const error = await errorFor(403, { error: { code: "approval_required", message: "Ask", data } });
  expect(error).toBeInstanceOf(ApprovalRequiredError);
  expect(error).toMatchObject({ message: "Ask", detail: data });
});

test("an RPC error is recoverable only when its data says so", async () => {
  const data = { code: "asap:transport/timeout", retry_after_ms: 50, alternative_agents: ["b"] };
  const recoverable = await errorFor(200, rpc(-32033, "Slow", { ...data, recoverable: true }));
  const fatal = await errorFor(200, rpc(-32033, "Slow", { ...data, recoverable: "true" }));

  expect(recoverable).toBeInstanceOf(RemoteRecoverableRPCError);
  expect(recoverable).toBeInstanceOf(RecoverableError);
  expect(fatal).toBeInstanceOf(RemoteFatalRPCError);
  expect(fatal).toBeInstanceOf(FatalError);
  for (const error of [recoverable, fatal]) {
    expect(error).toMatchObject({ code: data.code, message: "Slow", rpcCode: -32033 });
    expect(error).toMatchObject({ retryAfterMs: 50, alternativeAgents: ["b"] });
  }
});

test("fromJsonRpc maps a code from outside ASAP's range", () => {
  expect(RemoteFatalRPCError.fromJsonRpc(-32601, "No method", { method: "x" })).toMatchObject({
    jsonRpcCode: -32601,
    rpcCode: -32034,
    taxonomyCode: "asap:rpc/remote_error",
    details: { method: "x" },
  });
});

test("a provider cannot give its error one of the gate's codes", async () => {
  const error = await errorFor(200, rpc(-32034, "No", { code: "TOOL_DENIED" }));
  expect(error.code).toBe("asap:rpc/remote_error");
});

test.each([
  [400, { detail: [{ loc: ["arguments"], msg: "Not valid", input: { amount: 4200 } }] }],
  [400, { detail: "no account acct-7" }],
  [500, { error: { message: "could not move 4200" } }],
  [200, rpc(-32034, "could not move 4200")],
  [403, { error: { code: "approval_required", message: "4200 is a lot" } }],
  [401, { detail: `bad token ${TOKEN}` }],
  [200, rpc(-32600, "bad token", { token: TOKEN })],
])("an echoed value or token stays out of the error: %i %j", async (status, body) => {
  const error = await errorFor(status, body);
  expect(error.message).not.toMatch(/4200|acct-7/i);
  expect(inspect(error, { depth: null })).not.toContain(TOKEN);
});

test.each([[null], ["<html>"], [[1]], [{ error: 5, detail: [null] }]])(
  "a failure with the body %j is still typed",
  async (body) => {
    expect(await errorFor(502, body)).toMatchObject({ code: "PROVIDER_FAILED", status: 502 });
  },
);
