import { onTestFinished } from "vitest";
import { listen, sendJson } from "../support/loopback.ts";
import { startProvider } from "../support/provider/index.ts";

export const transfer = {
  name: "transfer",
  description: "Move money",
  input_schema: {
    type: "object",
    properties: {
      amount: { type: "integer", minimum: 1, description: "In cents" },
      to: { type: "string", pattern: "^acct-" },
      currency: { type: "string", enum: ["EUR", "USD"], default: "EUR" },
      memo: { type: "string" },
    },
    required: ["amount", "to"],
  },
};

/** The test provider, closed when the test ends. */
export async function provide(options = {}) {
  const provider = await startProvider({ capabilities: [transfer], ...options });
  onTestFinished(provider.close);
  return provider;
}

/** A server with any behaviour, closed when the test ends. */
export async function serve(answer) {
  const server = await listen(answer);
  onTestFinished(server.close);
  return server;
}

export const replying = (status, body, headers = {}) =>
  serve((_, response) => sendJson(response, status, body, headers));

export const failureOf = (promise) =>
  promise.then(
    () => Promise.reject(new Error("Expected a failure")),
    (error) => error,
  );
