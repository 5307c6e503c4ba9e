// One of the processes that share a SQLite file. It takes a turn whenever it is told to.
import { createSigner, sqliteStore } from "../calls.ts";
import { byHandOnSqlite, casesOf, oursDurable } from "./guarded.ts";
import type { Racer } from "./race.ts";
import { caller } from "./racers.ts";
import { WORKLOADS } from "./rules.ts";

/** With no `privateKey`, it opens the side that is written by hand. */
export type Order = { path: string } & (
  | { open: { atOnce: number; privateKey?: string } }
  | { turnMs: number }
  | { close: true }
);

const [workload] = WORKLOADS;
const racers = new Map<string, Racer>();

async function obey({ path, ...order }: Order): Promise<unknown> {
  if ("turnMs" in order) return racers.get(path)?.turn(order.turnMs);
  if ("close" in order) return racers.get(path)?.close?.();
  const { atOnce, privateKey } = order.open;
  const tools = privateKey
    ? oursDurable(workload, () => sqliteStore(path), createSigner(privateKey))
    : byHandOnSqlite(workload, path);
  // The file holds the other processes' receipts too.
  racers.set(path, caller("a worker", casesOf(workload), atOnce, { ...tools, count: undefined }));
}

process.on("message", async (order: Order) => process.send?.((await obey(order)) ?? {}));
process.send?.({});
