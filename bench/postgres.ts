import { type ChildProcess, fork } from "node:child_process";
import { generateKeyPair } from "toolwarden";
import { heading, percentile, row } from "./measure.ts";
import type { Order } from "./postgres-worker.ts";

const PROCESSES = 8;
const WARM_UP_MS = 3000;
const SECONDS = 8;

// Tests carry no annotations, so the compiler must not follow this import.
const SUPPORT = new URL("../test/support/postgres.ts", import.meta.url).href;
interface Server {
  freshDatabase(): Promise<{ url: string }>;
  stop(): Promise<void>;
}

export async function postgres(): Promise<void> {
  heading(`${PROCESSES} processes on PostgreSQL, each call charged to a limit`);
  const server: Server = await (await import(SUPPORT)).startPostgres();
  const { privateKey } = generateKeyPair("bench");
  const workers = Array.from({ length: PROCESSES }, () =>
    fork(new URL("postgres-worker.ts", import.meta.url)),
  );
  try {
    await Promise.all(workers.map(answerOf));
    for (const signerMs of [0, 20]) {
      for (const lanes of [1, 64]) {
        const { url } = await server.freshDatabase();
        const from = Date.now() + WARM_UP_MS;
        const order: Order = { url, privateKey, signerMs, lanes, from, to: from + SECONDS * 1000 };
        for (const worker of workers) worker.send(order);
        const latencies = (await Promise.all(workers.map(answerOf))).flat();
        row(
          `${signerMs ? `${signerMs} ms signer` : "local key"}, ${lanes} at once in each`,
          `${Math.round(latencies.length / SECONDS).toLocaleString("en-US")}/s`,
          `p50 ${percentile(latencies, 0.5).toFixed(1)} ms`,
          `p99 ${percentile(latencies, 0.99).toFixed(1)} ms`,
        );
      }
    }
  } finally {
    for (const worker of workers) worker.kill();
    await server.stop();
  }
}

function answerOf(worker: ChildProcess): Promise<number[]> {
  return new Promise((resolve, reject) => {
    worker.once("message", resolve).once("exit", () => reject(new Error("A worker failed")));
  });
}
