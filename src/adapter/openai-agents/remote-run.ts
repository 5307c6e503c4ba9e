// The SDK tells an agent neither its run's signal nor which run it is in: runs can share a context.
import { AsyncLocalStorage } from "node:async_hooks";
import { type ModelProvider, Runner, RunState, StreamedRunResult } from "@openai/agents";
import { enclosingAgent, reported, reporting } from "./agent/watch.ts";

/** One call of `run()`. */
export interface Run {
  readonly signal?: AbortSignal;
  readonly modelProvider: ModelProvider;
  /** For a run that resumes from saved state, the agent that it stopped in. */
  readonly resumedAt?: object;
  /** The agent that handed off last, or else the one whose tool began this run. */
  caller?: string;
}

const runs = new AsyncLocalStorage<Run>();
let isWatching = false;

export const currentRun = (): Run | undefined => runs.getStore();

/** From now on, every run notes itself. Its arguments and its result pass unchanged. */
export function watchRuns(): void {
  if (isWatching) return;
  isWatching = true;
  const { run } = Runner.prototype;
  Runner.prototype.run = function (this: Runner, ...args: Parameters<typeof run>) {
    const [, input, options] = args;
    const state = input instanceof RunState ? input : undefined;
    const handedOff = state?._generatedItems.findLast(
      (item) => item.type === "handoff_output_item",
    );
    const noted = {
      signal: options?.signal,
      modelProvider: this.config.modelProvider,
      resumedAt: state?._currentAgent,
      caller: handedOff?.sourceAgent.name ?? enclosingAgent(),
    };
    // An error of ours that ends this run is shown to the tool that began it.
    return reporting(async () => {
      const result = await runs.run(noted, () => run.apply(this, args));
      if (result instanceof StreamedRunResult) result.completed.catch(reported);
      return result;
    });
  } as typeof run;
}
