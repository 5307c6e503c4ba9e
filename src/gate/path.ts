// The one path that every call takes: describe, check, commit, report, run, settle.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { untilDecided } from "./approvals/wait.ts";
import type { Call } from "./call.ts";
import { startGuards, tellGuards } from "./check.ts";
import { Deadline, isThenable } from "./deadline.ts";
import { type Decision, Draft } from "./decision.ts";
import { type Attempt, failure } from "./describe.ts";
import { ApprovalRequiredError, GuardError, ToolDeniedError } from "./errors.ts";
import type { Outcome } from "./guard.ts";
import { deadlineFor, judge, reconsider, type Setup } from "./judge.ts";
import { type Preview, previewOf, rehearse } from "./preview.ts";
import { tokensFor } from "./reissue.ts";
import { isUnchanged } from "./snapshot.ts";
import { observe } from "./telemetry.ts";
import type { Tool } from "./tool.ts";
import { storeFailure } from "./writer.ts";

/** After a failure, how much longer its receipt and report are waited for. */
const GRACE_MS = 1000;

/** A call that may start now. */
export interface Admission {
  /** What the guards allowed. */
  call: Call;
  /**
   * There when the attempt had a credential. It first gives the token that the guards saw. Each
   * later one, for a retry, is fresh and has passed the guards that read the first.
   */
  token?(): Promise<string>;
  /** Records what became of it. Only the first outcome counts. */
  settle(outcome: Outcome): void;
}

/** A call that is allowed, recorded and reported. */
interface Decided {
  draft: Draft;
  deadline: Deadline;
}

export class Path {
  /** Calls that have begun and have not settled. */
  #active = 0;
  #isClosed = false;

  constructor(private readonly setup: Setup) {}

  /** Steps 1 to 6. `execute` gets the snapshot, and is called at most once. */
  async run<T>(
    tool: Tool,
    input: unknown,
    attempt: Attempt,
    execute: (call: Call, token: Admission["token"]) => T,
  ): Promise<Awaited<T>> {
    const { call, token, settle } = this.#start(await this.#obtain(tool, input, attempt), input);
    try {
      const result = await execute(call, token);
      settle({ status: "ran", result });
      return result;
    } catch (error) {
      settle({ status: "failed", error });
      throw error;
    }
  }

  /** Steps 1 to 4, for a seam where the framework runs the tool. */
  async admit(tool: Tool, input: unknown, attempt: Attempt): Promise<Admission> {
    return this.#start(await this.#obtain(tool, input, attempt), input);
  }

  /** A preview, but a call that needs a request and has none opens one, with a receipt. */
  async prepare(tool: Tool, input: unknown, attempt: Attempt): Promise<Preview> {
    const draft = await rehearse(tool, input, attempt, this.setup);
    if (draft.clearance?.opened) {
      Object.assign(draft, { isAside: true, visits: undefined, clearance: undefined });
      await this.#decide(draft).catch(ignore);
    }
    return previewOf(draft);
  }

  /** Refuses new calls, and gives those under way `timeoutMs` to settle. */
  async close(): Promise<void> {
    this.#isClosed = true;
    const end = performance.now() + this.setup.timeoutMs;
    while (this.#active > 0 && performance.now() < end) await sleep(5);
  }

  #obtain(tool: Tool, input: unknown, attempt: Attempt): Promise<Decided> {
    const { recorder, approvalWaitMs } = this.setup;
    const waitMs = tool.approvalWaitMs ?? approvalWaitMs;
    if (!waitMs || !recorder) return this.#decide(new Draft(tool), input, attempt);
    const patience = { waitMs, writer: recorder.writer, isClosed: () => this.#isClosed };
    return untilDecided(tool, (draft) => this.#decide(draft, input, attempt), patience);
  }

  /** Steps 1 to 4, or 3 and 4 for a draft that is judged. Throws unless the call is allowed. */
  async #decide(draft: Draft, input?: unknown, attempt?: Attempt): Promise<Decided> {
    if (this.#isClosed) throw new GuardError("store", "The gate is closed");
    this.#active++;
    const { setup } = this;
    const { recorder, onDecision } = setup;
    const finish = observe(draft);
    let deadline = attempt ? deadlineFor(draft, attempt, setup) : new Deadline(setup.timeoutMs);
    let decision: Decision | undefined;
    try {
      // Describe and check.
      if (attempt && !draft.error) await judge(draft, input, attempt, deadline, setup);
      if (draft.error) deadline = this.#grace(deadline);

      // Commit. It comes back empty if a parallel call changed the session that a guard had read.
      while (recorder) {
        const recording = recorder.decision(draft, onDecision !== undefined);
        try {
          decision = await deadline.within(recording, "the commit");
        } catch (cause) {
          if (!draft.error) deadline = this.#grace(deadline);
          draft.error ??= storeFailure(cause);
          // The commit may still land, with nobody left to run the tool.
          recording.then((late) => late?.effect === "allow" && this.#abandon(draft), ignore);
          break;
        }
        if (decision) break;
        await reconsider(draft, deadline, setup);
        if (draft.error) deadline = this.#grace(deadline);
      }

      // Report.
      if (onDecision) {
        // If the log has this call after all, its receipt differs, and must not share an id with this one.
        decision ??= draft.conclude(setup.clock(), recorder && randomUUID());
        try {
          const reporting = onDecision(decision);
          if (isThenable(reporting)) await deadline.within(reporting, "onDecision");
        } catch (cause) {
          const wasAllowed = draft.effect === "allow";
          draft.error ??= failure("report", "onDecision", cause);
          if (wasAllowed) this.#abandon(draft);
        }
      }
    } finally {
      deadline.release();
      finish?.(decision?.receipt.id ?? draft.id);
    }

    if (draft.effect === "allow") return { draft, deadline };
    this.#active--;
    const error =
      draft.error ?? draft.denial?.error ?? errorFor(decision ?? draft.conclude(setup.clock()));
    if (!draft.isAside) tellGuards(draft, { status: "not-started", error });
    throw error;
  }

  /** The last look before step 5, and step 6 to come. Nothing may be awaited between this and the tool. */
  #start({ draft, deadline }: Decided, input: unknown): Admission {
    let isSettled = false;
    const settle = (outcome: Outcome): void => {
      if (isSettled) return;
      isSettled = true;
      this.#active--;
      this.setup.recorder?.outcome(draft, outcome);
      tellGuards(draft, outcome);
    };
    try {
      deadline.assertOpen("reporting the decision");
      if (!isUnchanged(input, draft.sent)) {
        throw new GuardError("changed", "The input changed while the gate was deciding");
      }
      startGuards(draft);
    } catch (cause) {
      const error =
        cause instanceof GuardError ? cause : failure("changed", "Reading the input", cause);
      settle({ status: "not-started", error });
      throw error;
    }
    const token =
      draft.token && tokensFor(draft, draft.token, this.setup, (retry) => this.#decide(retry));
    return { call: draft.call, token, settle };
  }

  /** The log says that it was allowed, and it will not run. */
  #abandon(draft: Draft): void {
    this.setup.recorder?.outcome(draft, { status: "not-started", error: draft.error });
  }

  #grace(spent: Deadline): Deadline {
    spent.release();
    return new Deadline(Math.min(this.setup.timeoutMs, GRACE_MS));
  }
}

function errorFor(decision: Decision): Error {
  return decision.effect === "ask" && decision.approval
    ? ApprovalRequiredError.of(decision, decision.approval)
    : new ToolDeniedError(decision);
}

function ignore(): void {}
