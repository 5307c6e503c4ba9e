import { createAsapStreamClient } from "toolwarden/asap";
import {
  asapStreamToOpenAIAgentsRunStreamChunks as deltasOf,
  FatalError,
  asapStreamToOpenAIAgentsTextStream as textOf,
} from "toolwarden/openai-agents";
import { expect, test, vi } from "vitest";
import { failureOf, provide } from "../asap/fixtures.ts";
import { collect, taskRequest } from "../asap/messages.ts";

async function streamed(stream) {
  const provider = await provide({ stream });
  return createAsapStreamClient({ baseUrl: provider.url }).stream(taskRequest());
}

async function* itemsOf(...payloads) {
  for (const payload of payloads) yield { type: "task_stream", payload };
}

test("a provider's stream becomes text, the final event's included", async () => {
  const events = () => [{ chunk: "Hello" }, { progress: 0.5 }, { chunk: "!", final: true }];
  expect(await collect(textOf(await streamed(events)))).toEqual(["Hello", "!"]);
  expect(await collect(deltasOf(await streamed(events)))).toEqual([
    { type: "text_delta", text: "Hello" },
    { type: "text_delta", text: "!" },
  ]);
});

test("a source made by hand needs no final event, and its other items are skipped", async () => {
  async function* source() {
    yield* [null, "text", { type: "task_update", payload: { chunk: "no" } }];
    yield* itemsOf({ chunk: "a" }, { chunk: 5 }, { chunk: "b" });
  }
  expect(await collect(textOf(source()))).toEqual(["a", "b"]);
});

test.each([
  ["STREAM_CUT_OFF", { final: false }],
  ["TASK_FAILED", { final: true, status: "failed" }],
  ["TASK_FAILED", { final: true, status: "input_required" }],
])("%s is thrown at an ending of %j, from either kind of source", async (code, last) => {
  const payloads = [{ chunk: "a" }, last];
  for (const source of [itemsOf(...payloads), await streamed(() => payloads)]) {
    const seen = [];
    const error = await failureOf(collect(deltasOf(source), seen));
    expect(error).toBeInstanceOf(FatalError);
    expect([error.code, seen]).toEqual([code, [{ type: "text_delta", text: "a" }]]);
  }
});

test.each([textOf, deltasOf])(
  "leaving the loop stops the provider's handler (%#)",
  async (bridge) => {
    let stopped = false;
    const source = await streamed(function* () {
      try {
        for (;;) yield { chunk: "x".repeat(65_536) };
      } finally {
        stopped = true;
      }
    });
    for await (const _ of bridge(source)) break;
    await vi.waitFor(() => expect(stopped).toBe(true), 4000);
  },
);
