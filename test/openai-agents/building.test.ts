import { allow, guard, policy } from "toolwarden";
import { asapToolsForOpenAIAgents, asapToolsForOpenAIAgentsSync } from "toolwarden/openai-agents";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { transfer } from "../asap/fixtures.ts";
import { STOCK_RATES } from "../support/provider/index.ts";
import { connect, play } from "./fixtures.ts";

// The synchronous builder makes no request.
const build = (capabilities, options) =>
  asapToolsForOpenAIAgentsSync({ provider: "http://127.0.0.1", capabilities }, options);

test.each([
  ["urn:asap:cap:files.read", "files_read"],
  ["URN:ASAP:CAP:pay-out", "pay_out"],
  ["..a // b..", "a_b"],
  ["...", "capability"],
  ["constructor", "constructor"],
])("%s is the tool %s", (id, name) => {
  const description = `ASAP capability: ${id}`;
  expect(build([id], { inputSchemas: {} })).toMatchObject([{ name, description, strict: false }]);
});

test.each([
  ["a-b", "a_b"],
  ["a.b", "urn:asap:cap:a.b"],
  ["a__b", "a_b"],
  ["a", "a"],
])("%s and %s cannot both be tools", (...ids) => {
  expect(() => build(ids)).toThrow(/would both be the tool/);
});

test("long names are cut for the model, and stay whole for rules", async () => {
  const ids = ["read", "drop"].map((verb) => `${"ledger.".repeat(10)}${verb}`);
  const { client, provider } = await connect({
    capabilities: ids.map((name) => ({ name, description: "" })),
  });
  const gate = guard([policy({ version: 1, rules: [{ id: "reads", allow: ids[0] }] })]);
  const tools = await asapToolsForOpenAIAgents(client, { gate, tellModel: { denials: true } });

  await play(
    tools,
    tools.map(({ name }) => ({ tool: name, args: {} })),
  );

  expect(tools.map(({ name }) => name.length)).toEqual([64, 64]);
  expect(build([ids[1]])[0].name).toBe(tools[1].name);
  expect(provider.executions).toMatchObject([{ capability: ids[0] }]);
});

test("a rule on an id holds though the model's name loses a letter", async () => {
  const rules = [
    { id: "all", allow: "*" },
    { id: "no", deny: "überweisung" },
  ];
  const gate = guard([policy({ version: 1, rules })]);
  const { client, sent } = await connect({
    capabilities: [{ name: "überweisung", description: "" }],
  });
  const tools = await asapToolsForOpenAIAgents(client, { gate });
  await expect(play(tools, [{ tool: "berweisung", args: {} }])).rejects.toThrow(/denied/);
  expect(sent()).toEqual([]);
});

test("a misspelt or misplaced gate is refused, not ignored", () => {
  const gate = guard([{ name: "open", check: allow }]);
  expect(() => build(["a"], { guard: gate })).toThrow(/has no option "guard"/);
  expect(() => build(["a"], gate)).toThrow(/gate/);
  expect(() => build(["a"], { gate: null })).toThrow(/guard\(/);
  expect(() => build(["a"], { gate: guard })).toThrow(/guard\(/);
  const client = { provider: "http://127.0.0.1", capabilities: ["a"], gate };
  expect(() => asapToolsForOpenAIAgentsSync(client)).toThrow(/in the options/);
});

test.each([["text"], [null], [{ type: "string" }], [z.object({})]])(
  "an input schema that is not JSON Schema for an object is refused by name (%#)",
  (schema) => {
    expect(() => build(["a"], { inputSchemas: { a: schema } })).toThrow(/input schema of "a"/);
  },
);

test("nothing is described twice, or when inputSchemas has it", async () => {
  const { client, provider } = await connect();
  await asapToolsForOpenAIAgents(client, { inputSchemas: { transfer: transfer.input_schema } });
  expect(provider.requests).toHaveLength(0);
  await asapToolsForOpenAIAgents(client);
  expect(await asapToolsForOpenAIAgents(client)).toMatchObject([{ description: "Move money" }]);
  expect(provider.requests).toHaveLength(1);
});

test("twelve tools are described within a stock gateway's rate limit", async () => {
  const capabilities = Array.from({ length: 12 }, (_, n) => ({ ...transfer, name: `pay${n}` }));
  const { client } = await connect({ capabilities, identityRates: STOCK_RATES });
  const tools = await asapToolsForOpenAIAgents(client);
  expect(tools).toMatchObject(capabilities.map(({ name }) => ({ name, strict: true })));
});

test("a failed describe is reported, and fails the build unless the host allows it", async () => {
  const client = { ...(await connect()).client, capabilities: ["ghost"] };
  const onDescribeError = vi.fn();
  const notFound = expect.objectContaining({ code: "NOT_FOUND" });

  await expect(asapToolsForOpenAIAgents(client, { onDescribeError })).rejects.toEqual(notFound);
  const options = { onDescribeError, allowPermissiveDescribeFallback: true };

  expect(await asapToolsForOpenAIAgents(client, options)).toMatchObject([{ strict: false }]);
  expect(onDescribeError.mock.calls).toEqual(Array(2).fill(["ghost", notFound]));
});

test("an abort is never a reason to fall back", async () => {
  const options = { signal: AbortSignal.abort("stop"), allowPermissiveDescribeFallback: true };
  await expect(asapToolsForOpenAIAgents((await connect()).client, options)).rejects.toBe("stop");
});
