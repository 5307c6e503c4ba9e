// The SDK tells a tool neither its run nor its agent, nor an agent its run's signal. The context
// cannot say, because runs can share one.
import { AsyncLocalStorage } from "node:async_hooks";
import {
  type Agent,
  type ModelProvider,
  Runner,
  RunState,
  StreamedRunResult,
} from "@openai/agents";
import type { AnyAgent } from "./agent/ward.ts";
import { enclosingAgent, noteInnerRun, reported, reporting } from "./agent/watch.ts";
import { type AnyState, isScrubbed, keepWaits, type Wait } from "./saved.ts";

/** One call of `run()`. */
export interface Run {
  readonly signal?: AbortSignal;
  readonly modelProvider: ModelProvider;
  /** The run whose tool began this one. */
  readonly outer?: Run;
  /** The state that it resumes from, and the agent that it stopped in. */
  readonly resumed?: AnyState;
  readonly resumedAt?: object;
  /** The calls that have paused it, here or in a run inside it. */
  readonly waits: Wait[];
  /** Whose turn it is. */
  agent?: AnyAgent;
  /** The agent that handed off last. */
  handedFrom?: AnyAgent;
  /** Its name, or else that of the agent whose tool began this run. */
  caller?: string;
}

const runs = new AsyncLocalStorage<Run>();
const followed = new WeakSet<Runner>();
let isWatching = false;

export const currentRun = (): Run | undefined => runs.getStore();

/** From now on, every run notes itself. */
export function watchRuns(): void {
  if (isWatching) return;
  isWatching = true;
  const { run } = Runner.prototype;
  Runner.prototype.run = function (this: Runner, ...args: Parameters<typeof run>) {
    const [, input, options] = args;
    const state = input instanceof RunState ? (input as AnyState) : undefined;
    const handedFrom = state?._generatedItems.findLast(
      (item) => item.type === "handoff_output_item",
    )?.sourceAgent as AnyAgent | undefined;
    const noted: Run = {
      signal: options?.signal,
      modelProvider: this.config.modelProvider,
      outer: currentRun(),
      resumed: state,
      resumedAt: state?._currentAgent,
      waits: [],
      agent: state?._currentAgent,
      handedFrom,
      caller: handedFrom?.name ?? enclosingAgent(),
    };
    // An `asTool` may prefer its saved context, which `resumeRun` has taken out.
    const fresh = noted.outer?.resumed?._context;
    if (state && fresh && isScrubbed(state._context.context)) state._context = fresh;
    follow(this);
    // An error of ours that ends this run is shown to the tool that began it.
    return reporting(async () => {
      const result = await runs.run(noted, () => run.apply(this, args));
      if (result instanceof StreamedRunResult) result.completed.catch(reported);
      keepWaits(result.state as AnyState, noted.waits);
      noteInnerRun(result.state as AnyState);
      return result;
    });
  } as typeof run;
}

function follow(runner: Runner): void {
  if (followed.has(runner)) return;
  followed.add(runner);
  const note = (key: "agent" | "handedFrom") => (_context: unknown, agent: Pick<Agent, "name">) => {
    const run = currentRun();
    if (run) run[key] = agent as AnyAgent;
  };
  runner.on("agent_start", note("agent"));
  runner.on("agent_handoff", note("handedFrom"));
}
