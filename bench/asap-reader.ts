// Reads one stream for the benchmark, and reports to the parent process.
import assert from "node:assert/strict";
import { createAsapStreamClient } from "toolwarden/asap";
import { asapStreamToOpenAIAgentsTextStream } from "toolwarden/openai-agents";

export interface Reading {
  seconds: number;
  /** Peaks, in bytes. */
  heap: number;
  rss: number;
  /** The heap after a full collection at the last event, with the stream still held. */
  kept: number;
}

const [baseUrl = "", megabytes] = process.argv.slice(2);
const bytes = Number(megabytes) * 1e6;
const stream = createAsapStreamClient({ baseUrl }).stream({
  asap_version: "2.2",
  sender: "urn:asap:agent:bench",
  recipient: "urn:asap:agent:demo-gateway",
  payload_type: "task.request",
  payload: { conversation_id: "bench", skill_id: "echo", input: { bytes } },
});

const reading: Reading = { seconds: 0, heap: 0, rss: 0, kept: 0 };
const start = performance.now();
let received = 0;
for await (const text of asapStreamToOpenAIAgentsTextStream(stream)) {
  received += text.length;
  if (received % 500_000 !== 0) continue;
  const { heapUsed, rss } = process.memoryUsage();
  reading.heap = Math.max(reading.heap, heapUsed);
  reading.rss = Math.max(reading.rss, rss);
  if (received < bytes) continue;
  reading.seconds = (performance.now() - start) / 1000;
  gc?.();
  reading.kept = process.memoryUsage().heapUsed;
}
assert.equal(received, bytes);
process.send?.(reading);
