// The SDK tells an agent neither its run's signal nor which run it is in: runs can share a context.
import { AsyncLocalStorage } from "node:async_hooks";
import { type ModelProvider, Runner, RunState } from "@openai/agents";

/** One call of `run()`. */
export interface Run {
  readonly signal?: AbortSignal;
  readonly modelProvider: ModelProvider;
  /** For a run that resumes from saved state, the agent that it stopped in. */
  readonly resumedAt?: object;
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
    const noted = {
      signal: options?.signal,
      modelProvider: this.config.modelProvider,
      resumedAt: input instanceof RunState ? input._currentAgent : undefined,
    };
    return runs.run(noted, () => run.apply(this, args));
  } as typeof run;
}
