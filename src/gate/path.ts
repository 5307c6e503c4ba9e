// The one path that every call takes: describe, check, commit, report, run, settle.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { formatProof } from "../log/proof.ts";
import { type Effect, isoTime, type OutcomeReceipt, RECEIPT_VERSION } from "../log/receipt.ts";
import type { Call } from "./call.ts";
import { check } from "./check.ts";
import { HeldToken } from "./credential.ts";
import { Deadline } from "./deadline.ts";
import { type Decision, Draft } from "./decision.ts";
import { type Attempt, describe, failure } from "./describe.ts";
import { detailsOf } from "./details.ts";
import { findToolwardenError, GuardError, ToolDeniedError } from "./errors.ts";
import type { Guard, Outcome } from "./guard.ts";
import { isId } from "./ids.ts";
import { DEFAULT_TIMEOUT_MS, type GateOptions } from "./options.ts";
import { isUnchanged } from "./snapshot.ts";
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

export class Path {
  readonly #timeoutMs: number;
  /** Calls that have begun and have not settled. */
  #active = 0;
  #isClosed = false;

  constructor(
    private readonly guards: readonly Guard[],
    private readonly options: GateOptions,
    private readonly writer: Writer | undefined,
  ) {
    this.#timeoutMs = options.timeoutMs ?? DEFAULT_TIMEOUT_MS;
  }

  /** Steps 1 to 6. `execute` gets the snapshot, and is called at most once. */
  async run<T>(
    tool: Tool,
    input: unknown,
    attempt: Attempt,
    execute: (call: Call, token: Admission["token"]) => T,
  ): Promise<Awaited<T>> {
    const draft = new Draft(tool);
    const deadline = await this.#decide(draft, input, attempt);
    const { call, token, settle } = this.#start(draft, input, deadline);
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
    const draft = new Draft(tool);
    return this.#start(draft, input, await this.#decide(draft, input, attempt));
  }

  /** Steps 1 and 2 alone. Nothing is recorded, reported or spent. */
  async preview(tool: Tool, input: unknown, attempt: PreviewAttempt): Promise<Preview> {
    const draft = new Draft(tool);
    const deadline = new Deadline(this.#timeoutMs, attempt.signal);
    await this.#judge(draft, input, attempt, deadline, true);
    deadline.release();
    const { reason } = detailsOf(draft.call, draft.reason, tool.secrets);
    return reason === undefined ? { effect: draft.effect } : { effect: draft.effect, reason };
  }

  /** Refuses new calls, and gives those under way `timeoutMs` to settle. */
  async close(): Promise<void> {
    this.#isClosed = true;
    const end = performance.now() + this.#timeoutMs;
    while (this.#active > 0 && performance.now() < end) await sleep(5);
  }

  /** Steps 1 to 4. Throws unless the call is allowed, recorded and reported. */
  async #decide(draft: Draft, input: unknown, attempt: Attempt | undefined): Promise<Deadline> {
    if (this.#isClosed) throw new GuardError("store", "The gate is closed");
    this.#active++;
    const { onDecision } = this.options;
    let deadline = new Deadline(this.#timeoutMs, attempt && this.#signalFor(draft, attempt));
    let decision: Decision | undefined;
    try {
      if (attempt && !draft.error) await this.#judge(draft, input, attempt, deadline, false);
      if (draft.error) deadline = this.#grace(deadline);

      if (this.writer) {
        const recording = this.#record(draft, this.writer);
        try {
          decision = await deadline.within(recording, "the commit");
        } catch (cause) {
          if (!draft.error) deadline = this.#grace(deadline);
          draft.error ??= storeFailure(cause);
          // The commit may still land, with nobody left to run the tool.
          recording.then((late) => this.#abandon(draft, late), ignore);
        }
      }

      if (onDecision) {
        // If the log has this call after all, its receipt differs, and must not share an id with this one.
        decision ??= draft.conclude(Date.now(), this.writer && randomUUID()).decision;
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
    }

    if (draft.effect === "allow") return deadline;
    this.#active--;
    const error =
      draft.error ??
      draft.denial?.error ??
      new ToolDeniedError(decision ?? draft.conclude(Date.now()).decision);
    if (!draft.isRecheck) this.#tellGuards(draft, { status: "not-started", error });
    throw error;
  }

  /** Steps 1 and 2. A failure ends up in the draft. */
  async #judge(
    draft: Draft,
    input: unknown,
    attempt: PreviewAttempt,
    deadline: Deadline,
    preview: boolean,
  ): Promise<void> {
    // A preview states its own identity, unless it brings a context to identify.
    const identify = preview && attempt.context === undefined ? undefined : this.options.identify;
    try {
      await describe(draft, input, attempt, identify, deadline);
      deadline.assertOpen("describing the call");
      const guards = preview
        ? this.guards.filter(({ name }) => name !== attempt.without)
        : this.guards;
      await check(draft, guards, preview, deadline);
      deadline.assertOpen("the chain of guards");
      if (draft.effect === "ask" && !preview) {
        throw new GuardError("guard", "A guard asked for an approval, which this gate cannot keep");
      }
    } catch (cause) {
      draft.error = cause instanceof GuardError ? cause : failure("guard", "The gate", cause);
    }
  }

  /** Step 3. */
  async #record(draft: Draft, writer: Writer): Promise<Decision> {
    const { value, head } = await writer.commit((commit) => {
      const { decision, details } = draft.conclude(commit.now);
      return { decision, index: commit.append(decision.receipt, details).index };
    });
    const { decision, index } = value;
    const isSeen = decision.effect !== "allow" || this.options.onDecision;
    if (head && isSeen) decision.proof = formatProof(head.tree, index, head.note);
    return decision;
  }

  /** Step 5's last look. Nothing may be awaited between this and the tool. */
  #start(draft: Draft, input: unknown, deadline: Deadline): Admission {
    let isSettled = false;
    const settle = (outcome: Outcome): void => {
      if (isSettled) return;
      isSettled = true;
      this.#active--;
      this.#recordOutcome(draft, outcome);
      this.#tellGuards(draft, outcome);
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
    let attempts = 0;
    return async () => {
      if (attempts++ === 0) return (await first.get()).value;
      const retry = new Draft(draft.tool);
      retry.call = draft.call;
      retry.token = new HeldToken(first.credential);
      const deadline = new Deadline(this.#timeoutMs, draft.call.signal);
      await check(retry, [...first.readers], false, deadline).catch((error) => {
        retry.error = error;
      });
      deadline.release();
      // The guards hear of the refusal once, when the call itself settles.
      retry.isRecheck = true;
      if (retry.effect !== "allow") await this.#decide(retry, undefined, undefined);
      return (await retry.token.get()).value;
    };
  }

  /** Step 6. It never holds up the result, and never changes it. */
  #recordOutcome(draft: Draft, { status, result, error }: Outcome): void {
    if (!this.writer) return;
    const reference = status === "ran" ? referenceOf(draft.tool, result) : undefined;
    const code = findToolwardenError(error)?.code;
    this.writer.later((commit) => {
      const receipt: OutcomeReceipt = {
        v: RECEIPT_VERSION,
        kind: "outcome",
        id: randomUUID(),
        time: isoTime(commit.now),
        decision: draft.id,
        status,
        reference,
        code: isId(code) ? code : undefined,
      };
      return commit.append(receipt);
    });
  }

  #abandon(draft: Draft, late: Decision): void {
    if (late.effect !== "allow") return;
    this.#recordOutcome(draft, { status: "not-started", error: draft.error });
  }

  #tellGuards(draft: Draft, outcome: Outcome): void {
    for (const { guard, verdict } of draft.answers) {
      if (!guard.settle || verdict.effect === "deny") continue;
      (async () => guard.settle?.(draft.call, outcome))().catch(ignore);
    }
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

export interface PreviewAttempt extends Attempt {
  /** The name of a guard to leave out, to learn what the others would say. */
  without?: string;
}

export interface Preview {
  effect: Effect;
  reason?: string;
}

/** The tool has run, so a `reference` that fails must not turn its result into an error. */
function referenceOf(tool: Tool, result: unknown): string | undefined {
  try {
    const reference: unknown = tool.reference?.(result);
    const id = typeof reference === "number" ? String(reference) : reference;
    return isId(id) ? id : undefined;
  } catch {
    return undefined;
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
