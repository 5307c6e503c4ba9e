// Racers take short turns in a rotating order, so that a busy machine slows them all alike.
import { percentile } from "../measure.ts";

/** Times are in milliseconds. */
export interface Turn {
  calls: number;
  wall: number;
  cpu: number;
  latencies: number[];
  /** How late a timer of 1 ms was, each time that it fired. */
  delays: number[];
}

export interface Racer {
  name: string;
  /** Shown, but not held against the target. */
  isAside?: boolean;
  turn(ms: number): Turn | Promise<Turn>;
  close?(): Promise<void>;
}

export interface Course {
  /** Work that never waits is timed by the CPU's clock, which other processes do not advance. */
  clock: "cpu" | "wall";
  turns: number;
  turnMs: number;
  /** A racer warms up until it has used this much CPU time, or has made `WARM_CALLS` calls. */
  warmMs: number;
  /** The least that the fastest rival's time, divided by the first racer's, may be. */
  target?: number;
}

const WARM_CALLS = 60_000;

/** By work done, not by the wall clock: on a busy machine the compiler would not have finished. */
async function warmUp(racer: Racer, { warmMs, turnMs }: Course): Promise<void> {
  for (let calls = 0, cpu = 0; calls < WARM_CALLS && cpu < warmMs; ) {
    const turn = await racer.turn(turnMs);
    calls += turn.calls;
    cpu += turn.cpu;
  }
}

/** The first racer is ours. Closes them all. */
export async function race(title: string, course: Course, racers: Racer[]): Promise<void> {
  const lanes = racers.map((racer) => ({ racer, turns: [] as Turn[] }));
  for (const racer of racers) await warmUp(racer, course);
  for (let round = 0; round < course.turns; round++) {
    const first = round % lanes.length;
    for (const { racer, turns } of [...lanes.slice(first), ...lanes.slice(0, first)]) {
      turns.push(await racer.turn(course.turnMs));
    }
  }
  for (const racer of racers) await racer.close?.();
  report(title, course, lanes);
}

function report(title: string, course: Course, lanes: { racer: Racer; turns: Turn[] }[]): void {
  const perCall = (turns: Turn[], clock: Course["clock"]): number[] =>
    turns.map((turn) => turn[clock] / turn.calls);
  const ours = perCall(lanes[0]?.turns ?? [], course.clock);
  const waits = course.clock === "wall";
  console.log(`\n  ${title}`);
  line("", [
    "median",
    "p99",
    "ratio",
    "quartiles",
    ...(waits ? ["CPU", "loop p99", "loop max"] : []),
  ]);
  const rivals: number[] = [];
  for (const [i, { racer, turns }] of lanes.entries()) {
    const times = perCall(turns, course.clock);
    // Each ratio is of two turns in one round, which met much the same noise.
    const ratios = times.map((time, round) => time / (ours[round] ?? Number.NaN));
    const [low, ratio = 0, high] = [0.25, 0.5, 0.75].map((at) => percentile(ratios, at));
    const delays = turns.flatMap((turn) => turn.delays);
    if (i > 0 && !racer.isAside) rivals.push(ratio);
    const more = [
      percentile(perCall(turns, "cpu"), 0.5),
      percentile(delays, 0.99),
      Math.max(...delays),
    ];
    line(racer.name + (racer.isAside ? " *" : ""), [
      duration(percentile(times, 0.5)),
      duration(
        percentile(
          turns.flatMap((turn) => turn.latencies),
          0.99,
        ),
      ),
      ...(i > 0 ? [`${ratio.toFixed(2)}x`, `${low?.toFixed(2)}-${high?.toFixed(2)}`] : ["", ""]),
      ...(waits ? more.map(duration) : []),
    ]);
  }
  if (course.target === undefined) return;
  const ratio = Math.min(...rivals);
  const verdict = ratio >= course.target ? "met" : "MISSED";
  console.log(
    `    => ${ratio.toFixed(2)}x the fastest; target ${course.target.toFixed(2)}x: ${verdict}`,
  );
}

function line(label: string, cells: string[]): void {
  console.log(`    ${label.padEnd(36)}${cells.map((cell) => cell.padStart(14)).join("")}`);
}

function duration(ms: number): string {
  return ms < 1 ? `${(ms * 1000).toFixed(ms < 0.01 ? 2 : 1)} µs` : `${ms.toFixed(1)} ms`;
}
