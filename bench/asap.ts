import { fork } from "node:child_process";
import { once } from "node:events";
import { guard, policy } from "toolwarden";
import { asapToolsForOpenAIAgentsSync } from "toolwarden/openai-agents";
import type { Reading } from "./asap-reader.ts";
import { heading, row, time } from "./measure.ts";
import { policyOf } from "./workload.ts";

export async function asap(): Promise<void> {
  heading("Building tools from inputSchemas");
  for (const count of [50, 500, 5000]) await build(count, 100);
  // Five rules to a tool, so that the policy grows too.
  for (const count of [50, 500, 1000]) await build(count, 5 * count);

  heading("A stream, through the text bridge");
  const provider = fork(new URL("asap-provider.ts", import.meta.url));
  try {
    const [url] = await once(provider, "message");
    for (const megabytes of [10, 100, 1000]) await read(url, megabytes);
  } finally {
    provider.kill();
  }
}

async function build(count: number, ruleCount: number): Promise<void> {
  const capabilities = Array.from({ length: count }, (_, i) => `tool_${i}`);
  const inputSchemas = Object.fromEntries(capabilities.map((id, i) => [id, schemaOf(i)]));
  const client = { provider: "http://127.0.0.1/", capabilities }; // No request is made.
  const rules = policy(policyOf(ruleCount));
  const { microseconds } = await time(Math.ceil(500 / count), 1, () =>
    asapToolsForOpenAIAgentsSync(client, { gate: guard([rules]), inputSchemas }),
  );
  const each = `${(microseconds / count).toFixed(0)} µs a tool`;
  row(`${count} tools, ${ruleCount} rules`, `${(microseconds / 1000).toFixed(1)} ms`, each);
}

/** No two are equal, so that no cache can help. */
function schemaOf(i: number): object {
  return {
    type: "object",
    properties: {
      amount: { type: "integer", minimum: 1, maximum: 10_000 + i },
      to: { type: "string", pattern: "^[A-Z]{2}" },
      currency: { type: "string", enum: ["EUR", "USD"] },
      memo: { type: "string" },
    },
    required: ["amount", "to", "currency"],
  };
}

/** In a new process, so that the peaks are this stream's own. */
async function read(url: string, megabytes: number): Promise<void> {
  const reader = fork(new URL("asap-reader.ts", import.meta.url), [url, String(megabytes)], {
    execArgv: [...process.execArgv, "--expose-gc"],
  });
  let reading: Reading | undefined;
  reader.on("message", (message: Reading) => {
    reading = message;
  });
  await once(reader, "close");
  if (!reading) throw new Error("The reader failed");
  const { seconds, heap, rss, kept } = reading;
  const mb = (bytes: number): string => `${(bytes / 1e6).toFixed(0)} MB`;
  const speed = `${(megabytes / seconds).toFixed(0)} MB/s`;
  row(`${megabytes} MB`, speed, `peak heap ${mb(heap)}`, `peak RSS ${mb(rss)}`, `kept ${mb(kept)}`);
}
