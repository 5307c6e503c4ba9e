// The durable wait. It only learns when to call again: the gate alone lets a tool run.
import {
  ActivityFailure,
  type ActivityOptions,
  CancellationScope,
  condition,
  defineSignal,
  patched,
  type RetryPolicy,
  scheduleActivity,
  setHandler,
} from "@temporalio/workflow";
import { gateFailureOf, WAIT_ACTIVITY, WAKE_SIGNAL, type WaitResult } from "../wire.ts";
import { failWith } from "./failure.ts";

export interface WaitOptions {
  /** The longest pause between two looks at the store, of a second or more. 15 seconds by default. */
  pollEvery?: RetryPolicy["maximumInterval"];
  /** A queue whose workers have `guardWorker`, if the workflow's own have not. */
  taskQueue?: string;
}

type Activity = (...args: never[]) => Promise<unknown>;

// Each workflow run has its own copy of a module.
let wakes = 0;

/**
 * Takes an activity, an `activityAsTool` or a `statelessMcpServer`, and returns one that waits for
 * an approval when the gate asks for it. The whole call is then made again: wrap one activity only.
 */
export function withApproval<
  Target extends Activity | { invoke: Activity } | { callTool: Activity },
>(target: Target, options: WaitOptions = {}): Target {
  const patient =
    (call: Activity): Activity =>
    (...args) =>
      untilDecided(() => call.apply(target, args), options);
  if (typeof target === "function") return patient(target) as Target;
  if ("invoke" in target) return { ...target, invoke: patient(target.invoke) };
  return { ...target, callTool: patient(target.callTool) };
}

async function untilDecided(call: () => Promise<unknown>, options: WaitOptions): Promise<unknown> {
  for (;;) {
    try {
      return await call();
    } catch (error) {
      // Not one from deeper down, as in a child workflow: that would repeat all that came before it.
      const asked = gateFailureOf(error instanceof ActivityFailure ? error.cause : error);
      if (asked?.code !== "APPROVAL_REQUIRED" || asked.approval?.status !== "pending") throw error;
      if (!patched(WAIT_ACTIVITY)) throw error;
      const approval = (await waitFor(asked.approval.id, options)) ?? undefined;
      // If the same call elsewhere used the approval first, this one needs its own.
      if (approval?.status === "approved" || approval?.status === "used") continue;
      // To call again would open a new request, even after a rejection once that has expired.
      failWith({
        ...asked,
        approval,
        code: approval?.status === "rejected" ? "TOOL_DENIED" : asked.code,
        reason: `Request ${asked.approval.id} is ${approval?.status ?? "erased, or in another store"}`,
      });
    }
  }
}

async function waitFor(id: string, { pollEvery, taskQueue }: WaitOptions): Promise<WaitResult> {
  setHandler(defineSignal(WAKE_SIGNAL), () => {
    wakes++;
  });
  const polling: ActivityOptions = {
    taskQueue,
    startToCloseTimeout: "30 seconds",
    cancellationType: "TRY_CANCEL",
    retry: { initialInterval: "1 second", maximumInterval: pollEvery ?? "15 seconds" },
  };
  for (;;) {
    const seen = wakes;
    const scope = new CancellationScope();
    try {
      const result = await scope.run(() =>
        Promise.race([
          scheduleActivity<WaitResult>(WAIT_ACTIVITY, [id], polling),
          condition(() => wakes !== seen),
        ]),
      );
      if (result !== undefined) return result;
    } finally {
      scope.cancel();
    }
  }
}
