// The one path that every call takes: describe, check, commit, report, run, settle.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Effect } from "../log/receipt.ts";
import type { Herald } from "./approvals/herald.ts";
import type { ApprovalRef } from "./approvals/view.ts";
import { watch } from "./approvals/wait.ts";
import type { Call } from "./call.ts";
import { check } from "./check.ts";
import { HeldToken } from "./credential.ts";
import { Deadline } from "./deadline.ts";
import { type Decision, Draft } from "./decision.ts";
import { type Attempt, failure } from "./describe.ts";
import { detailsOf } from "./details.ts";
import { ApprovalRequiredError, GuardError, ToolDeniedError } from "./errors.ts";
import type { Guard, Outcome } from "./guard.ts";
import { type Bench, judge, reconsider } from "./judge.ts";
import { DEFAULT_TIMEOUT_MS, type GateOptions } from "./options.ts";
import { Recorder } from "./record.ts";
import { isUnchanged } from "./snapshot.ts";
import { observe } from "./telemetry.ts";
import type { Tool } from "./tool.ts";
import { storeFailure, type Writer } from "./writer.ts";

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

export interface PreviewAttempt extends Attempt {
  /** The name of a guard to leave out, to learn what the others would say. */
  without?: string;
  /** It states its own identity, and has no context for the host's callbacks. */
  isIdentified?: boolean;
}

export interface Preview {
  effect: Effect;
  reason?: string;
  /** The request that the call has, if it has one. */
  approval?: ApprovalRef;
  retryAt?: string;
}

/** A call that is allowed, recorded and reported. */
interface Decided {
  draft: Draft;
  deadline: Deadline;
}

export class Path {
  readonly #timeoutMs: number;
  readonly #bench: Bench;
  /** Calls that have begun and have not settled. */
  #active = 0;
  #isClosed = false;

  constructor(
    guards: readonly Guard[],
    private readonly options: GateOptions,
    private readonly writer: Writer | undefined,
    herald?: Herald,
  ) {
    const { timeoutMs = DEFAULT_TIMEOUT_MS, identify, clock = () => Date.now() } = options;
    this.#timeoutMs = timeoutMs;
    this.#bench = {
      guards,
      identify,
      clock,
      recorder: writer && new Recorder(writer, herald),
      preview: false,
    };
  }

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

  /** What the gate would decide. Nothing is recorded, reported or spent. */
  async preview(tool: Tool, input: unknown, attempt: PreviewAttempt): Promise<Preview> {
    const draft = await this.#rehearse(tool, input, attempt);
    return previewOf(draft, !draft.clearance?.opened);
  }

  /** The same, but a call that needs a request and has none opens one, with a receipt. */
  async prepare(tool: Tool, input: unknown, attempt: Attempt): Promise<Preview> {
    const draft = await this.#rehearse(tool, input, attempt);
    if (draft.clearance?.opened) {
      Object.assign(draft, { isAside: true, visits: undefined, clearance: undefined });
      await this.#decide(draft).catch(ignore);
    }
    return previewOf(draft, true);
  }

  /** Refuses new calls, and gives those under way `timeoutMs` to settle. */
  async close(): Promise<void> {
    this.#isClosed = true;
    const end = performance.now() + this.#timeoutMs;
    while (this.#active > 0 && performance.now() < end) await sleep(5);
  }

  async #rehearse(tool: Tool, input: unknown, attempt: PreviewAttempt): Promise<Draft> {
    const draft = new Draft(tool);
    const deadline = new Deadline(
      this.#timeoutMs,
      attempt.isIdentified ? attempt.signal : this.#signalFor(draft, attempt),
    );
    const guards = this.#bench.guards.filter(({ name }) => name !== attempt.without);
    const identify = attempt.isIdentified ? undefined : this.#bench.identify;
    if (!draft.error)
      await judge(draft, input, attempt, deadline, {
        ...this.#bench,
        guards,
        identify,
        preview: true,
      });
    deadline.release();
    return draft;
  }

  #obtain(tool: Tool, input: unknown, attempt: Attempt): Promise<Decided> {
    const waitMs = tool.approvalWaitMs ?? this.options.approvalWaitMs;
    return waitMs && this.writer
      ? this.#awaitApproval(tool, input, attempt, this.writer, performance.now() + waitMs)
      : this.#decide(new Draft(tool), input, attempt);
  }

  /** Once people have decided, the call is made anew, and the whole chain runs again. */
  async #awaitApproval(
    tool: Tool,
    input: unknown,
    attempt: Attempt,
    writer: Writer,
    until: number,
  ): Promise<Decided> {
    for (;;) {
      const draft = new Draft(tool);
      try {
        return await this.#decide(draft, input, attempt);
      } catch (error) {
        const { approval, decision } = error as Partial<ApprovalRequiredError>;
        if (draft.effect !== "ask" || !approval || !decision) throw error;
        const patience = { until, signal: draft.call.signal, isClosed: () => this.#isClosed };
        const latest = await watch(writer, approval, patience);
        // If the same call elsewhere used the approval first, this one needs its own.
        const isDecided = ["approved", "rejected", "used"].includes(latest.status);
        if (!isDecided) throw ApprovalRequiredError.of(decision, latest);
      }
    }
  }

  /** Steps 1 to 4, or 3 and 4 for a draft that is judged. Throws unless the call is allowed. */
  async #decide(draft: Draft, input?: unknown, attempt?: Attempt): Promise<Decided> {
    if (this.#isClosed) throw new GuardError("store", "The gate is closed");
    this.#active++;
    const finish = observe(draft);
    const { onDecision } = this.options;
    const { recorder } = this.#bench;
    let deadline = new Deadline(this.#timeoutMs, attempt && this.#signalFor(draft, attempt));
    let decision: Decision | undefined;
    try {
      if (attempt && !draft.error) await judge(draft, input, attempt, deadline, this.#bench);
      if (draft.error) deadline = this.#grace(deadline);

      while (recorder) {
        const recording = recorder.decision(draft, onDecision !== undefined);
        try {
          decision = await deadline.within(recording, "the commit");
        } catch (cause) {
          if (!draft.error) deadline = this.#grace(deadline);
          draft.error ??= storeFailure(cause);
          // The commit may still land, with nobody left to run the tool.
          recording.then((late) => this.#abandon(draft, late), ignore);
          break;
        }
        if (decision) break;
        await reconsider(draft, deadline, this.#bench);
        if (draft.error) deadline = this.#grace(deadline);
      }

      if (onDecision) {
        // If the log has this call after all, its receipt differs, and must not share an id with this one.
        decision ??= draft.conclude(this.#bench.clock(), this.writer && randomUUID()).decision;
        try {
          await deadline.within(onDecision(decision), "onDecision");
        } catch (cause) {
          const wasAllowed = draft.effect === "allow";
          draft.error ??= failure("report", "onDecision", cause);
          if (wasAllowed) this.#recordOutcome(draft, { status: "not-started", error: draft.error });
        }
      }
    } finally {
      deadline.release();
      finish?.(decision?.receipt.id ?? draft.id);
    }

    if (draft.effect === "allow") return { draft, deadline };
    this.#active--;
    const error =
      draft.error ??
      draft.denial?.error ??
      errorFor(decision ?? draft.conclude(this.#bench.clock()).decision);
    if (!draft.isAside) tellGuards(draft, { status: "not-started", error });
    throw error;
  }

  /** Step 5's last look. Nothing may be awaited between this and the tool. */
  #start({ draft, deadline }: Decided, input: unknown): Admission {
    let isSettled = false;
    const settle = (outcome: Outcome): void => {
      if (isSettled) return;
      isSettled = true;
      this.#active--;
      this.#recordOutcome(draft, outcome);
      tellGuards(draft, outcome);
    };
    try {
      deadline.assertOpen("reporting the decision");
      if (!isUnchanged(input, draft.sent)) {
        throw new GuardError("changed", "The input changed while the gate was deciding");
      }
      for (const { guard } of draft.answers) startGuard(guard, draft.call);
    } catch (cause) {
      const error =
        cause instanceof GuardError ? cause : failure("changed", "Reading the input", cause);
      settle({ status: "not-started", error });
      throw error;
    }
    return { call: draft.call, token: draft.token && this.#tokens(draft, draft.token), settle };
  }

  #tokens(draft: Draft, first: HeldToken): () => Promise<string> {
    const isApproved = draft.clearance?.approval !== undefined;
    let attempts = 0;
    return async () => {
      if (attempts++ === 0) return (await first.get()).value;
      const retry = new Draft(draft.tool);
      retry.call = draft.call;
      retry.token = new HeldToken(first.credential);
      const deadline = new Deadline(this.#timeoutMs, draft.call.signal);
      retry.isApproved = isApproved;
      await check(retry, [...first.readers], this.#bench, deadline).catch((error) => {
        retry.error = error;
      });
      deadline.release();
      // The guards hear of the refusal once, when the call itself settles.
      retry.isAside = true;
      if (retry.effect === "ask" && !isApproved) {
        retry.error = new GuardError(
          "guard",
          "A guard asked for an approval after the call had started",
        );
      }
      if (retry.error || retry.denial) await this.#decide(retry);
      return (await retry.token.get()).value;
    };
  }

  #recordOutcome(draft: Draft, outcome: Outcome): void {
    this.#bench.recorder?.outcome(draft, outcome);
  }

  #abandon(draft: Draft, late: Decision | undefined): void {
    if (late?.effect !== "allow") return;
    this.#recordOutcome(draft, { status: "not-started", error: draft.error });
  }

  #signalFor(draft: Draft, attempt: Attempt): AbortSignal | undefined {
    try {
      const own = this.options.signal?.(attempt.context);
      if (own !== undefined && !(own instanceof AbortSignal)) throw new TypeError("Not a signal");
      return own && attempt.signal
        ? AbortSignal.any([own, attempt.signal])
        : (own ?? attempt.signal);
    } catch (cause) {
      draft.error = failure("identify", "The signal option", cause);
      return undefined;
    }
  }

  #grace(spent: Deadline): Deadline {
    spent.release();
    return new Deadline(Math.min(this.#timeoutMs, GRACE_MS));
  }
}

function errorFor(decision: Decision): Error {
  return decision.effect === "ask" && decision.approval
    ? ApprovalRequiredError.of(decision, decision.approval)
    : new ToolDeniedError(decision);
}

function previewOf({ effect, reason, call, tool, clearance }: Draft, isFiled: boolean): Preview {
  const preview: Preview = { effect };
  if (effect !== "allow") preview.reason = detailsOf(call, { reason }, tool.secrets).reason;
  if (effect !== "error" && isFiled && clearance?.approval) preview.approval = clearance.approval;
  if (clearance?.refusal?.retryAt) preview.retryAt = clearance.refusal.retryAt;
  return preview;
}

function tellGuards(draft: Draft, outcome: Outcome): void {
  for (const { guard, verdict } of draft.answers) {
    if (!guard.settle || verdict.effect === "deny") continue;
    (async () => guard.settle?.(draft.call, outcome))().catch(ignore);
  }
}

function startGuard(guard: Guard, call: Call): void {
  try {
    guard.start?.(call);
  } catch (cause) {
    throw failure("guard", `The guard "${guard.name}"`, cause);
  }
}

function ignore(): void {}
