// One attempt at an activity: its key, and whether Temporal still wants it.
import { Context, type Info } from "@temporalio/activity";
import { Deadline } from "../../gate/deadline.ts";
import { GuardError } from "../../gate/errors.ts";
import { digest } from "../../log/json.ts";

const HEARTBEAT_MS = 1000;
const SERVER_TIMEOUT_MS = 10_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** The same for every attempt at one activity, and for no other. Pass it on as an idempotency key. */
export function activityKey(info: Info = Context.current().info): string {
  const run = info.workflowExecution?.runId ?? info.activityRunId;
  // A workflow may use an id of its own twice. A local activity's time changes if its worker dies.
  const scheduled = info.isLocal ? "local" : info.scheduledTimestampMs;
  return digest(JSON.stringify([info.namespace, run, info.activityId, scheduled]));
}

/** Temporal tells an activity of a timeout or a cancellation only in answer to a heartbeat. */
export class Lease {
  readonly signal: AbortSignal;
  readonly #end: number;
  readonly #timers: NodeJS.Timeout[];

  constructor(private readonly activity: Context) {
    const { startToCloseTimeoutMs, heartbeatTimeoutMs } = activity.info;
    const limits = [startToCloseTimeoutMs, heartbeatTimeoutMs, LONGEST_TIMER_MS];
    const ms = Math.min(...limits.map((limit) => limit || LONGEST_TIMER_MS));
    const late = new AbortController();
    this.signal = AbortSignal.any([activity.cancellationSignal, late.signal]);
    this.#end = performance.now() + ms;
    this.#timers = [
      setTimeout(() => late.abort(), ms),
      setInterval(() => this.#heartbeat(), HEARTBEAT_MS),
    ];
  }

  /** Throws unless the tool may start now. */
  async confirm(): Promise<void> {
    const isWanted = await this.#askServer();
    if (isWanted && !this.signal.aborted && performance.now() < this.#end) return;
    if (!isWanted) {
      // The worker reports a cancellation only once it has heard of it itself, which ends the sleep.
      this.#heartbeat();
      await this.activity.sleep(SERVER_TIMEOUT_MS).catch(() => {});
    }
    throw new GuardError("aborted", "The attempt had ended before the tool could start");
  }

  release(): void {
    for (const timer of this.#timers) clearTimeout(timer);
  }

  async #askServer(): Promise<boolean> {
    const { isLocal, heartbeatDetails, namespace, taskToken } = this.activity.info;
    // The server knows no local activity, and this bare heartbeat would wipe an earlier attempt's progress.
    if (isLocal || heartbeatDetails !== undefined) return true;
    const deadline = new Deadline(SERVER_TIMEOUT_MS, this.signal);
    try {
      const { workflowService } = this.activity.client;
      const asked = workflowService.recordActivityTaskHeartbeat({ namespace, taskToken });
      const answer = await deadline.within(asked, "Temporal's server");
      return !(answer.cancelRequested || answer.activityPaused || answer.activityReset);
    } catch (cause) {
      const message = "Temporal's server did not confirm the attempt, so the tool did not start";
      throw new GuardError("aborted", message, { cause });
    } finally {
      deadline.release();
    }
  }

  #heartbeat(): void {
    this.activity.heartbeat(this.activity.info.heartbeatDetails);
  }
}
