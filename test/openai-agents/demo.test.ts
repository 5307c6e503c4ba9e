import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { serve } from "../asap/fixtures.ts";
import { sendJson } from "../support/loopback.ts";

const demo = (args = [], env = {}) =>
  promisify(execFile)(process.execPath, ["--import", "tsx", "examples/demo/main.ts", ...args], {
    env: { ...process.env, OPENAI_API_KEY: "", ...env },
  });

const STORY = new RegExp(
  [
    "allow transfer",
    "paid 250 EUR",
    "deny transfer",
    "ToolDeniedError",
    "received 0 requests",
    "ask transfer",
    "process (\\d+) saves",
    "manager-1 approves, and the request is pending",
    "manager-2 approves, and the request is approved",
    "process (?!\\1 )\\d+ resumes",
    "paid 4000 EUR",
    "verified: 8 receipts",
    "caught at receipt 2",
  ].join(".*"),
  "s",
);

/** The Responses API, as a model that pays what it is asked to and then says so. */
function payAsAsked(request, response) {
  const { input } = JSON.parse(request.text);
  const [, amount, to] = /Pay (\d+) EUR to ([\w-]+)/.exec(JSON.stringify(input));
  const args = JSON.stringify({ amount: Number(amount), to });
  const content = [{ type: "output_text", text: "Paid, says the stand-in.", annotations: [] }];
  const item = input.some(({ type }) => type === "function_call_output")
    ? { type: "message", role: "assistant", content }
    : { type: "function_call", call_id: "call-1", name: "transfer", arguments: args };
  const output = [{ id: "item-1", status: "completed", ...item }];
  sendJson(response, 200, { id: "response-1", object: "response", status: "completed", output });
}

test("the demo tells its story with no key", async () => {
  const { stdout, stderr } = await demo();
  expect(stdout).toMatch(STORY);
  expect(stdout).not.toContain("paid 9000");
  expect(stderr).toBe("");
});

test("--model sends the tools to the named model", async () => {
  const api = await serve(payAsAsked);
  const env = { OPENAI_API_KEY: "test-key", OPENAI_BASE_URL: `${api.url}v1` };

  const { stdout } = await demo(["--model", "some-model"], env);

  expect(stdout).toMatch(STORY);
  expect(stdout).toContain("Paid, says the stand-in.");
  expect(api.requests[0].headers.authorization).toBe("Bearer test-key");
  expect(JSON.parse(api.requests[0].text)).toMatchObject({
    model: "some-model",
    tools: [{ name: "transfer", strict: true }],
  });
});

test("--model with no key says what is missing", async () => {
  await expect(demo(["--model", "some-model"])).rejects.toMatchObject({
    code: 2,
    stderr: expect.stringContaining("needs OPENAI_API_KEY"),
  });
});
