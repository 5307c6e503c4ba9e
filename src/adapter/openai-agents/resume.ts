// Carries a saved run on from what the store says. The gate still decides each call as it starts.
import {
  type Agent,
  type NonStreamRunOptions,
  RunContext,
  Runner,
  type RunResult,
  RunState,
  type RunToolApprovalItem,
  type StreamedRunResult,
  type StreamRunOptions,
} from "@openai/agents";
import { refusalText } from "../../gate/approvals/text.ts";
import type { AnyAgent } from "./agent/ward.ts";
import { alreadyResumed, type Desk, findRequest, isTaken, noteResume } from "./resume-once.ts";
import { watchRuns } from "./runs.ts";
import { type AnyState, isFor, readSaved } from "./saved.ts";

export interface ResumeOptions<Context> {
  /** The gate that holds the run's requests, or each of them. */
  readonly gate: Desk | readonly Desk[];
  /** Who the run is for, from your own records. The saved context is dropped. */
  readonly context: Context;
  /** Answers a tool's own `needsApproval`. With no answer, the call stays paused. */
  answer?(item: RunToolApprovalItem): boolean | undefined | Promise<boolean | undefined>;
  readonly runner?: Runner;
}

// biome-ignore lint/suspicious/noExplicitAny: the SDK's own bound on a run's agent
type Root = Agent<any, any>;
type Saved = string | { toJSON(): object };

/** Resumes a paused run in any process. Other options are those of `run()`. */
export function resumeRun<A extends Root, Context>(
  agent: A,
  saved: Saved,
  options: ResumeOptions<Context> & Omit<NonStreamRunOptions<Context, A>, "context">,
): Promise<RunResult<Context, A>>;
export function resumeRun<A extends Root, Context>(
  agent: A,
  saved: Saved,
  options: ResumeOptions<Context> & Omit<StreamRunOptions<Context, A>, "context">,
): Promise<StreamedRunResult<Context, A>>;
export async function resumeRun(
  agent: AnyAgent,
  saved: Saved,
  options: ResumeOptions<unknown>,
): Promise<unknown> {
  const { gate, context, answer, runner = new Runner(), ...runOptions } = options ?? {};
  const gates = [gate].flat();
  if (gates.length === 0 || gates.some((each) => typeof each?.approvals?.get !== "function")) {
    throw new TypeError("The option gate must be what guard([...]) returns, or a list of those");
  }
  if (!("context" in options)) {
    throw new TypeError("resumeRun needs the option context, since the saved one is not believed");
  }
  watchRuns();
  const { text, waits } = readSaved(typeof saved === "string" ? saved : JSON.stringify(saved));
  const fresh = new RunContext(context instanceof RunContext ? context.context : context);
  const state: AnyState = await RunState.fromStringWithContext(agent, text, fresh);

  const taken = new Set<string>();
  for (const item of state.getInterruptions()) {
    const own = waits.filter((wait) => isFor(item, wait));
    const ids = [...new Set(own.flatMap((wait) => wait.approvals))];
    const requests = await Promise.all(ids.map(async (id) => (await findRequest(gates, id))[1]));
    if (requests.some(isTaken)) throw alreadyResumed();

    const refusal = requests.map(refusalText).find((message) => message !== undefined);
    if (refusal) state.reject(item, { message: refusal });
    else if (requests.some(({ status }) => status === "pending")) continue;
    else if (ids.some((id) => taken.has(id))) state.reject(item, { message: TWIN });
    else {
      for (const id of ids) taken.add(id);
      // Ours needs no answer: the SDK asks again, and the gate no longer holds the call.
      const isOwn = own.length === 0 || own.some((wait) => wait.isOwn);
      const given = isOwn ? await answer?.(item) : undefined;
      if (given === true) state.approve(item);
      if (given === false) state.reject(item);
    }
  }
  noteResume(state, { gates, waits });
  return runner.run(agent, state, runOptions);
}

const TWIN =
  "The tool did not run. The same call was made twice, and one approval lets it run once.";
