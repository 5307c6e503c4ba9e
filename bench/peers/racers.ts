// The two kinds of racer. Each checks every answer that it times.
import { expectSame } from "../measure.ts";
import type { Job } from "../workload.ts";
import type { Racer, Turn } from "./race.ts";

/** A job, with the answer that every racer must give. */
export interface Case<Args = object> {
  job: Job<Args>;
  isAllowed: boolean;
}

function stopwatch(): () => Pick<Turn, "wall" | "cpu"> {
  const [usage, start] = [process.cpuUsage(), performance.now()];
  return () => {
    const wall = performance.now() - start;
    const { user, system } = process.cpuUsage(usage);
    return { wall, cpu: (user + system) / 1000 };
  };
}

const BATCH = 32;

/** For an answer that comes at once, and costs little more than reading the clock. */
export function checker<Args>(
  name: string,
  cases: Case<Args>[],
  allows: (job: Job<Args>) => boolean,
): Racer {
  const what = `The answer of ${name}`;
  let next = 0;
  const check = (): void => {
    const { job, isAllowed } = cases[next++ % cases.length] as Case<Args>;
    expectSame(what, allows(job), isAllowed);
  };
  while (next < cases.length) check();
  return {
    name,
    turn(ms) {
      const [from, end, stop] = [next, performance.now() + ms, stopwatch()];
      do for (let i = 0; i < BATCH; i++) check();
      while (performance.now() < end);
      const timing = { calls: next - from, ...stop() };
      const latencies = Array.from({ length: BATCH }, () => {
        const start = performance.now();
        check();
        return performance.now() - start;
      });
      return { ...timing, latencies, delays: [] };
    },
  };
}

/** Tools behind some guard. A denied call rejects. */
export interface Guarded<Args = object> {
  call(job: Job<Args>): Promise<unknown>;
  isDenial(error: unknown): boolean;
  /** Waits for what is not on disk yet. It is timed. */
  flush?(): Promise<void>;
  close?(): Promise<void>;
  /** How many receipts are kept, read after `close`. */
  count?(): Promise<number>;
}

/** Calls from `atOnce` loops. Checks each answer, and at the end that no receipt is missing. */
export function caller<Args>(
  name: string,
  cases: Case<Args>[],
  atOnce: number,
  tools: Guarded<Args>,
): Racer {
  const what = `The answer of ${name}`;
  let next = 0;
  let receipts = 0;
  return {
    name,
    async turn(ms) {
      const [latencies, delays]: [number[], number[]] = [[], []];
      let ticked = performance.now();
      const tick = (): void => {
        delays.push(Math.max(0, performance.now() - ticked - 1));
        ticked = performance.now();
      };
      const [timer, end, stop] = [setInterval(tick, 1), ticked + ms, stopwatch()];
      const loop = async (): Promise<void> => {
        let start = performance.now();
        do {
          const { job, isAllowed } = cases[next++ % cases.length] as Case<Args>;
          let hasRun = false;
          try {
            hasRun = (await tools.call(job)) === "done";
          } catch (error) {
            if (!tools.isDenial(error)) throw error;
          }
          expectSame(what, hasRun, isAllowed);
          receipts += hasRun ? 2 : 1;
          const now = performance.now();
          latencies.push(now - start);
          start = now;
        } while (start < end);
      };
      await Promise.all(Array.from({ length: atOnce }, loop));
      await tools.flush?.();
      clearInterval(timer);
      tick();
      return { calls: latencies.length, ...stop(), latencies, delays };
    },
    async close() {
      await tools.close?.();
      if (tools.count) expectSame(`The receipts of ${name}`, await tools.count(), receipts);
    },
  };
}
