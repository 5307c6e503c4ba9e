import { tool } from "@openai/agents";
import { allow, deny, guard, policy } from "toolwarden";
import {
  asapToolsForOpenAIAgents,
  asapToolsForOpenAIAgentsSync,
  findToolwardenError,
  toolErrorFunction,
} from "toolwarden/openai-agents";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { failureOf, replying, serve } from "../asap/fixtures.ts";
import { connect, pay, play } from "./fixtures.ts";

const small = policy({
  version: 1,
  rules: [{ id: "small", allow: "transfer", when: "args.amount <= 100" }],
});
const endOf = async (run) => findToolwardenError(await failureOf(run));

describe.each([{ stream: false }, { stream: true }])("in a run with %o", (mode) => {
  test("allowed calls are sent, each with a fresh token", async () => {
    const { client, sent } = await connect();
    const tools = await asapToolsForOpenAIAgents(client, { gate: guard([small]) });

    const told = await play(tools, [pay(1), [pay(2), pay(3)]], mode);

    expect(told.map((text) => JSON.parse(text).status)).toEqual(Array(3).fill("executed"));
    expect(
      sent()
        .map(({ amount }) => amount)
        .sort(),
    ).toEqual([1, 2, 3]);
  });

  test("a denial ends the run, and nothing is sent", async () => {
    const { client, sent } = await connect();
    const tools = await asapToolsForOpenAIAgents(client, { gate: guard([small]) });
    expect(await endOf(play(tools, [pay(101)], mode))).toMatchObject({ code: "TOOL_DENIED" });
    expect(sent()).toEqual([]);
  });
});

test("guards see the call that is sent, with its provider, capability and identity", async () => {
  const { client, provider, sent } = await connect();
  const check = vi.fn(allow);
  const gate = guard([{ name: "spy", check }], {
    identify: (run) => ({ principal: { id: run.context.user } }),
  });
  const tools = await asapToolsForOpenAIAgents(client, { gate });

  await play(tools, [pay(5, { currency: null, memo: null })], { context: { user: "teller-1" } });

  expect(sent()).toEqual([{ amount: 5, to: "acct-7", currency: "EUR" }]);
  expect(check).toHaveBeenCalledOnce();
  expect(check.mock.calls[0][0]).toMatchObject({
    tool: "transfer",
    capability: "transfer",
    provider: provider.url.href,
    principal: { id: "teller-1" },
    args: sent()[0],
  });
});

test("a policy that reads a field the capability lacks fails when tools are built", async () => {
  const { client } = await connect();
  const rules = [{ id: "typo", allow: "transfer", when: "args.amuont < 5" }];
  const gate = guard([policy({ version: 1, rules })]);
  await expect(asapToolsForOpenAIAgents(client, { gate })).rejects.toThrow(/amuont/);
});

test("tellModel.denials tells the model why, and the run goes on", async () => {
  const { client, sent } = await connect();
  const check = ({ args }) => (args.amount > 100 ? deny("Too much") : allow());
  const options = { gate: guard([{ name: "cap", check }]), tellModel: { denials: true } };

  const told = await play(await asapToolsForOpenAIAgents(client, options), [pay(101), pay(1)]);

  expect(told[0]).toMatch(/did not run.*Too much/);
  expect(sent()).toMatchObject([{ amount: 1 }]);
});

test("a constraint violation ends the run unless the host chose to tell the model", async () => {
  const grants = [{ name: "transfer", constraints: { amount: { max: 100 } } }];
  const { client, sent } = await connect({ grants });
  const attempt = async (tellModel) =>
    play(await asapToolsForOpenAIAgents(client, { tellModel }), [pay(500)]);

  expect(await endOf(attempt({ denials: true }))).toMatchObject({ code: "CONSTRAINT_VIOLATED" });
  expect((await attempt({ constraintViolations: true }))[0]).toContain("exceeds maximum 100");
  expect(sent()).toEqual([]);
});

describe("whatever the model may be told, the run ends on", () => {
  const tellModel = { denials: true, constraintViolations: true };

  test("a guard that fails", async () => {
    const { client, sent } = await connect();
    const gate = guard([{ name: "broken", check: () => Promise.reject(new Error("down")) }]);
    const tools = await asapToolsForOpenAIAgents(client, { gate, tellModel });
    expect(await endOf(play(tools, [pay(1)]))).toMatchObject({ code: "GUARD_FAILED" });
    expect(sent()).toEqual([]);
  });

  test("a missing grant, which carries the host's hook", async () => {
    const { client } = await connect({ grants: [] });
    const requestCapability = vi.fn();
    const tools = await asapToolsForOpenAIAgents(client, { requestCapability, tellModel });
    await (await endOf(play(tools, [pay(1)]))).requestCapability();
    expect(requestCapability).toHaveBeenCalledExactlyOnceWith("transfer");
  });

  test.each([
    ["ApprovalRequiredError", 403, { error: { code: "approval_required" } }],
    ["RemoteFatalRPCError", 200, { jsonrpc: "2.0", error: { code: -32603, message: "Crash" } }],
    ["FatalError", 401, { detail: "audience mismatch" }],
  ])("a provider's %s", async (name, status, body) => {
    const { url } = await replying(status, body);
    const client = { provider: url, capabilities: ["transfer"] };
    const tools = asapToolsForOpenAIAgentsSync(client, { tellModel });
    expect(await endOf(play(tools, [pay(1)]))).toMatchObject({ name });
  });
});

describe("an abort hangs up on a request in flight", () => {
  async function stalled() {
    const controller = new AbortController();
    const hungUp = vi.fn();
    const server = await serve((_, response) => {
      response.on("close", hungUp);
      controller.abort(new Error("stop"));
    });
    const client = { provider: server.url, capabilities: ["transfer"] };
    const closed = () => vi.waitFor(() => expect(hungUp).toHaveBeenCalled(), 20_000);
    return { client, closed, signal: controller.signal };
  }

  test("through the signal option", async () => {
    const { client, closed, signal } = await stalled();
    const tools = asapToolsForOpenAIAgentsSync(client, { signal });
    await expect(play(tools, [pay(1)])).rejects.toThrow("stop");
    await closed();
  });

  // As the runner calls a tool. Older SDKs put only a tool's own timeout in this signal.
  test("through the signal that the SDK gives the tool", async () => {
    const { client, closed, signal } = await stalled();
    const [built] = asapToolsForOpenAIAgentsSync(client, { signal: new AbortController().signal });
    await expect(built.invoke(undefined, "{}", { signal })).rejects.toThrow("stop");
    await closed();
  });
});

describe("toolErrorFunction", () => {
  const own = (execute) => [
    tool({
      name: "transfer",
      description: "Move money",
      parameters: z.object({ amount: z.number(), to: z.string() }),
      errorFunction: toolErrorFunction,
      execute: guard([small]).wrap(execute, { tool: "transfer" }),
    }),
  ];

  test("lets a denial end the run", async () => {
    const execute = vi.fn();
    expect(await endOf(play(own(execute), [pay(101)]))).toMatchObject({ code: "TOOL_DENIED" });
    expect(execute).not.toHaveBeenCalled();
  });

  test("gives the model text for other errors, without their message", async () => {
    const tools = own(() => Promise.reject(new Error("password=hunter2")));
    expect(await play(tools, [pay(1), pay("one")])).toEqual([
      "An error occurred while running the tool.",
      expect.stringContaining("Correct the arguments"),
    ]);
  });
});
