import { setTimeout as sleep } from "node:timers/promises";
import { Deadline } from "../deadline.ts";
import { Draft } from "../decision.ts";
import { ApprovalRequiredError } from "../errors.ts";
import type { Tool } from "../tool.ts";
import type { Writer } from "../writer.ts";
import { loadRequests } from "./request.ts";
import { type ApprovalRef, refOf } from "./view.ts";

const FIRST_PAUSE_MS = 10;
const LONGEST_PAUSE_MS = 500;

interface Patience {
  waitMs: number;
  writer: Writer;
  isClosed(): boolean;
}

/** Once people have decided, the call is made anew, and the whole chain runs again. */
export async function untilDecided<T>(
  tool: Tool,
  decide: (draft: Draft) => Promise<T>,
  patience: Patience,
): Promise<T> {
  const until = performance.now() + patience.waitMs;
  for (;;) {
    const draft = new Draft(tool);
    try {
      return await decide(draft);
    } catch (error) {
      const { approval, decision } = error as Partial<ApprovalRequiredError>;
      if (draft.effect !== "ask" || !approval || !decision) throw error;
      const latest = await watch(
        approval,
        new Deadline(until - performance.now(), draft.call.signal),
        patience,
      );
      // If the same call elsewhere used the approval first, this one needs its own.
      const isDecided = ["approved", "rejected", "used"].includes(latest.status);
      if (!isDecided) throw ApprovalRequiredError.of(decision, latest);
    }
  }
}

/**
 * Watches a request until it is no longer pending, or patience ends. Any process may cast the vote,
 * so the store is asked. One that is away is waited out: nothing runs on what is learnt here.
 */
async function watch(
  pending: ApprovalRef,
  deadline: Deadline,
  { writer, isClosed }: Patience,
): Promise<ApprovalRef> {
  const look = async (pause: number): Promise<ApprovalRef> => {
    await sleep(pause, undefined, { ref: false });
    return writer.rehearse(async (commit) => {
      const [request] = await loadRequests(commit, [pending.id]);
      return request ? refOf(request, commit.now) : pending;
    });
  };
  let latest = pending;
  try {
    for (let pause = FIRST_PAUSE_MS; latest.status === "pending" && !isClosed(); ) {
      latest = await deadline.within(
        look(pause).catch(() => pending),
        "the approval",
      );
      pause = Math.min(2 * pause, LONGEST_PAUSE_MS);
    }
  } catch (error) {
    if (deadline.signal?.aborted) throw error;
  } finally {
    deadline.release();
  }
  return latest;
}
