import { tool } from "@openai/agents";
import { asapToolsForOpenAIAgents, zodFromJsonSchema } from "toolwarden/openai-agents";
import { expect, test } from "vitest";
import { transfer } from "../asap/fixtures.ts";
import { connect, pay, play } from "./fixtures.ts";

const holding = (value) => ({
  type: "object",
  properties: { value },
  required: ["value"],
  ...(value.$ref && { $defs: { positive: { type: "number", minimum: 1 } } }),
});

// A property's schema, a value that fits it and one that does not.
const BEYOND_STRICT = [
  [{ $ref: "#/$defs/positive" }, 1, 0],
  [{ anyOf: [{ type: "string" }, { type: "number" }] }, "a", true],
  [{ const: 7 }, 7, 8],
  [{ type: ["string", "null"] }, null, 1],
  [{ type: "object" }, { any: [1] }, "text"],
  [{ type: "object", additionalProperties: { type: "number" } }, { a: 1 }, { a: "1" }],
  [{ enum: ["a", 1, null] }, 1, 2],
  [{ type: "string", not: { const: "root" } }, "guest", "root"],
  [{ type: "array", items: { type: "number" }, uniqueItems: true }, [1, 2], [1, 1]],
  [{ minimum: 5 }, 5, 4],
];

test("a plain schema gives a strict tool that keeps bounds and descriptions", async () => {
  const [built] = await asapToolsForOpenAIAgents((await connect()).client);
  expect(built).toMatchObject({ name: "transfer", description: "Move money", strict: true });
  const { amount, to, memo } = transfer.input_schema.properties;
  expect(built.parameters).toMatchObject({
    additionalProperties: false,
    required: ["amount", "to", "currency", "memo"],
    properties: { amount, to, memo: { anyOf: [memo, { type: "null" }] } },
  });
});

test.each([
  ["below the minimum", pay(0)],
  ["not an integer", pay(1.5)],
  ["a string for a number", pay("5")],
  ["off the pattern", pay(5, { to: "elsewhere" })],
  ["null for a required field", pay(null)],
  ["with a field that the model was not offered", pay(5, { override: true })],
  ["a list", { tool: "transfer", args: [] }],
  ["null", { tool: "transfer", args: null }],
  ["not JSON", { tool: "transfer", args: "{" }],
])("arguments that are %s go back to the model, which can try again", async (_, call) => {
  const { client, sent } = await connect();
  const told = await play(await asapToolsForOpenAIAgents(client), [call, pay(9)]);
  expect(told[0]).toMatch(/arguments/);
  expect(sent()).toMatchObject([{ amount: 9 }]);
});

test.each(BEYOND_STRICT)("%j is shown as it is, and enforced", async (value, good, bad) => {
  const input_schema = holding(value);
  const capabilities = [{ name: "set", description: "Set", input_schema }];
  const { client, sent } = await connect({ capabilities });
  const tools = await asapToolsForOpenAIAgents(client);

  await play(
    tools,
    [bad, good].map((value) => ({ tool: "set", args: { value } })),
  );

  expect(tools[0].strict).toBe(false);
  expect(tools[0].parameters).toEqual(input_schema);
  expect(sent()).toEqual([{ value: good }]);
});

test("with no schema any object is sent, and nothing else", async () => {
  const { client, sent } = await connect({ capabilities: [{ name: "ping", description: "" }] });
  const calls = [[1], null, '"text"', { any: 1 }].map((args) => ({ tool: "ping", args }));
  await play(await asapToolsForOpenAIAgents(client), calls);
  expect(sent()).toEqual([{ any: 1 }]);
});

test.each(BEYOND_STRICT)("zodFromJsonSchema enforces %j", (value, good, bad) => {
  const type = zodFromJsonSchema(holding(value));
  expect(type.parse({ value: good })).toEqual({ value: good });
  expect(type.safeParse({ value: bad }).success).toBe(false);
});

test("zodFromJsonSchema gives parameters that the SDK's tool() takes", async () => {
  const parameters = zodFromJsonSchema(transfer.input_schema);
  const built = tool({ name: "transfer", description: "", parameters, execute: (args) => args });

  const told = await play([built], [pay(5, { currency: "USD", memo: null }), pay(0)]);

  expect(built.parameters.properties.amount.description).toBe("In cents");
  expect(JSON.parse(told[0])).toEqual({ amount: 5, to: "acct-7", currency: "USD" });
  expect(told[1]).toMatch(/error/);
});
