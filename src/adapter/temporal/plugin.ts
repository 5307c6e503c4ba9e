import { ApplicationFailure } from "@temporalio/activity";
import type { Gate } from "../../gate/gate.ts";
import { storeFailure } from "../../gate/writer.ts";
import { toFailure } from "./failure.ts";
import { type GuardWorkerOptions, interceptor } from "./interceptor.ts";
import { HANDOFF_ACTIVITY, WAIT_ACTIVITY, type WaitResult } from "./wire.ts";

interface WorkerOptions {
  activities?: object;
  interceptors?: { activity?: unknown[] };
}

export interface GuardPlugin {
  readonly name: string;
  configureWorker<Options extends WorkerOptions>(options: Options): Options;
}

/** A worker plugin that guards every activity. List it last, so that it sees the final arguments. */
export function guardWorker(
  gate: Pick<Gate, "bind" | "approvals">,
  options: GuardWorkerOptions = {},
): GuardPlugin {
  const guarding = interceptor(gate, options);
  const own = {
    [WAIT_ACTIVITY]: (id: string) => look(gate, id),
    // The interceptor decides on it, and the handoff itself happens in the workflow.
    [HANDOFF_ACTIVITY]: async () => {},
  };
  return {
    name: "toolwarden",
    configureWorker: (worker) => ({
      ...worker,
      activities: { ...worker.activities, ...own },
      interceptors: {
        ...worker.interceptors,
        activity: [...(worker.interceptors?.activity ?? []), guarding],
      },
    }),
  };
}

/** Fails while the request is pending: Temporal's retries do the polling, and add no history. */
async function look({ approvals }: Pick<Gate, "approvals">, id: string): Promise<WaitResult> {
  const request = await approvals.get(id).catch((cause) => {
    throw toFailure(WAIT_ACTIVITY, storeFailure(cause), true);
  });
  if (!request || request.erased) return null;
  const { status, expiresAt } = request;
  if (status !== "pending") return { id, status, expiresAt };
  throw ApplicationFailure.create({
    message: `Request ${id} is pending until ${expiresAt}`,
    type: "APPROVAL_PENDING",
    category: "BENIGN",
  });
}
