// How far long work has come, on a terminal's stderr and nowhere else.
import type { StoreReader } from "../gate/store.ts";
import { reading } from "./inputs.ts";
import { count, emit, refuse } from "./output.ts";

const EVERY_MS = 250;
const CLEAR_LINE = "\r\x1b[K";
let shownAt = performance.now();
let isShown = false;

export function showProgress(receipts: number): void {
  if (!process.stderr.isTTY || performance.now() < shownAt + EVERY_MS) return;
  shownAt = performance.now();
  isShown = true;
  process.stderr.write(`${CLEAR_LINE}Read ${count(receipts, "receipt")}...`);
}

export function clearProgress(): void {
  if (isShown) process.stderr.write(CLEAR_LINE);
  isShown = false;
}

// A closed pipe ends the process at once.
process.on("exit", clearProgress);

/** For output that comes while the work goes on. */
export async function emitPart(text: string): Promise<void> {
  if (text === "") return;
  if (process.stdout.isTTY) clearProgress();
  await emit(text);
}

export function reportDamage(index: number): void {
  clearProgress();
  refuse(`Receipt ${index} is damaged and is left out. Run \`toolwarden audit verify\``);
}

/** Opens a store for reading, and shows how far into its log the reading is. */
export function walking<T>(location: string, use: (store: StoreReader) => Promise<T>): Promise<T> {
  return reading(location, (store) =>
    use({
      get: (keys) => store.get(keys),
      scan: (ranges) => store.scan(ranges),
      entriesAt: (indexes) => store.entriesAt(indexes),
      nodes: (indexes) => store.nodes(indexes),
      entries(from, limit) {
        if (from > 0) showProgress(from);
        return store.entries(from, limit);
      },
    }),
  ).finally(clearProgress);
}
