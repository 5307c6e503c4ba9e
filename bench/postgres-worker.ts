// One of the processes that share a log. It runs each order that it is sent, and reports latencies.
import { setTimeout as sleep } from "node:timers/promises";
import { createSigner, guard, policy, type Signer } from "toolwarden";
import { postgresStore } from "toolwarden/postgres";

export interface Order {
  url: string;
  privateKey: string;
  signerMs: number;
  lanes: number;
  /** Calls that end between these two times, in epoch milliseconds, count. */
  from: number;
  to: number;
}

const rules = policy({
  version: 1,
  rules: [{ id: "small", allow: "pay", when: "args.amount <= 5000" }],
  limits: [
    { id: "daily", tools: "pay", sum: "args.amount", max: 1e12, per: "args.from", window: "24h" },
  ],
});

async function run({ url, privateKey, signerMs, lanes, from, to }: Order): Promise<number[]> {
  const local = createSigner(privateKey);
  const remote: Signer = {
    ...local,
    sign: async (bytes) => sleep(signerMs, await local.sign(bytes)),
  };
  const gate = guard([rules], { store: postgresStore(url), signer: signerMs ? remote : local });
  const pay = gate.wrap((_: { amount: number; from: string }) => "sent", { tool: "pay" });
  const latencies: number[] = [];
  let next = 0;
  const lane = async (): Promise<void> => {
    while (Date.now() < to) {
      const start = performance.now();
      await pay({ amount: 7, from: `account-${next++ % 100}` });
      if (Date.now() >= from && Date.now() < to) latencies.push(performance.now() - start);
    }
  };
  await Promise.all(Array.from({ length: lanes }, lane));
  await gate.close();
  return latencies;
}

process.on("message", async (order: Order) => process.send?.(await run(order)));
process.send?.([]);
