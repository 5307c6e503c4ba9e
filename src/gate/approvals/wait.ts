import { setTimeout as sleep } from "node:timers/promises";
import { Deadline } from "../deadline.ts";
import type { Writer } from "../writer.ts";
import { loadRequests } from "./request.ts";
import { type ApprovalRef, refOf } from "./view.ts";

const FIRST_PAUSE_MS = 10;
const LONGEST_PAUSE_MS = 500;

export interface Patience {
  /** On the clock of `performance.now()`. */
  until: number;
  signal?: AbortSignal;
  isClosed(): boolean;
}

/**
 * Watches a request until it is no longer pending, or patience ends. Any process may cast the vote,
 * so the store is asked. One that is away is waited out: nothing runs on what is learnt here.
 */
export async function watch(
  writer: Writer,
  pending: ApprovalRef,
  patience: Patience,
): Promise<ApprovalRef> {
  const deadline = new Deadline(patience.until - performance.now(), patience.signal);
  const look = async (pause: number): Promise<ApprovalRef> => {
    await sleep(pause, undefined, { ref: false });
    return writer.rehearse(async (commit) => {
      const [request] = await loadRequests(commit, [pending.id]);
      return request ? refOf(request, commit.now) : pending;
    });
  };
  let latest = pending;
  try {
    for (let pause = FIRST_PAUSE_MS; latest.status === "pending" && !patience.isClosed(); ) {
      latest = await deadline.within(
        look(pause).catch(() => pending),
        "the approval",
      );
      pause = Math.min(2 * pause, LONGEST_PAUSE_MS);
    }
  } catch (error) {
    if (patience.signal?.aborted) throw error;
  } finally {
    deadline.release();
  }
  return latest;
}
