import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const folder = mkdtempSync(join(tmpdir(), "toolwarden-bench-"));
process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
let files = 0;

export function scratchFile(): string {
  return join(folder, `${files++}.db`);
}

export interface Timing {
  /** Wall time divided by calls, from the median round. */
  microseconds: number;
  /** Of one call from start to finish, over all rounds. */
  p99: number;
}

const ROUNDS = 5;

/** Runs `call` from `lanes` loops at once: one round to warm up, then five that count. */
export async function time(
  calls: number,
  lanes: number,
  call: (i: number) => unknown,
): Promise<Timing> {
  const rounds: number[] = [];
  const latencies = new Float64Array(calls * ROUNDS);
  for (let round = -1; round < ROUNDS; round++) {
    let next = 0;
    const lane = async (): Promise<void> => {
      for (let i = next++; i < calls; i = next++) {
        const start = performance.now();
        await call(i);
        latencies[Math.max(round, 0) * calls + i] = performance.now() - start;
      }
    };
    const start = performance.now();
    await Promise.all(Array.from({ length: lanes }, lane));
    if (round >= 0) rounds.push(performance.now() - start);
  }
  return {
    microseconds: (percentile(rounds, 0.5) * 1000) / calls,
    p99: percentile(latencies, 0.99) * 1000,
  };
}

export function percentile(values: ArrayLike<number>, fraction: number): number {
  return Float64Array.from(values).sort()[Math.floor(values.length * fraction)] ?? Number.NaN;
}

export function heading(text: string): void {
  console.log(`\n${text}`);
}

export function row(label: string, ...cells: string[]): void {
  console.log(`  ${label.padEnd(44)}${cells.map((cell) => cell.padStart(18)).join("")}`);
}

/** One side of a comparison. It may prepare, and returns the action that is timed. */
export type Side = () => Promise<() => Promise<unknown>>;

/** The sides take turns, so that noise falls on both. Each figure is a median, after a warm-up. */
export async function compare(label: string, turns: number, sides: [Side, Side]): Promise<void> {
  const samples = sides.map((side) => ({ side, times: [] as number[] }));
  for (let turn = -turns / 5; turn < turns; turn++) {
    for (const { side, times } of turn % 2 === 0 ? samples : samples.toReversed()) {
      const action = await side();
      const start = performance.now();
      await action();
      if (turn >= 0) times.push((performance.now() - start) * 1000);
    }
  }
  const [empty = 0, full = 0] = samples.map(({ times }) => percentile(times, 0.5));
  row(label, `${empty.toFixed(0)} µs`, `${full.toFixed(0)} µs`, `${(full / empty).toFixed(2)}x`);
}

/** A benchmark that times the wrong outcome must not print a figure. */
export function expectSame(what: string, found: unknown, expected: unknown): void {
  if (found !== expected) throw new Error(`${what} is ${found}, not ${expected}`);
}
