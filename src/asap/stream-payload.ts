import { MAY_HAVE_RUN } from "./attempt.ts";
import { FatalError } from "./errors.ts";
import { asString, type JsonObject } from "./json.ts";

/** Handlers write `TaskStream`, `task.stream` or `task_stream`, and the gateway passes each on. */
export const isTaskStream = (type: unknown): boolean =>
  asString(type)
    ?.replace(/[^a-z]/gi, "")
    .toLowerCase() === "taskstream";

/** `reason` is the provider's own text, where it is safe to quote. */
export function throwIfFailed({ status }: JsonObject, reason?: () => string | undefined): void {
  if (status !== "failed" && status !== "cancelled") return;
  const said = reason?.();
  throw new FatalError({
    taxonomyCode: "TASK_FAILED",
    message: `The provider's task ended as "${status}"${said ? `: ${JSON.stringify(said)}` : ""}`,
    details: { status },
  });
}

/** A crashed handler ends its stream cleanly. The missing final event is the only sign. */
export function cutOff(): FatalError {
  const message = `The provider's stream ended before its final event, so the answer is incomplete${MAY_HAVE_RUN}`;
  return new FatalError({ taxonomyCode: "STREAM_CUT_OFF", message });
}
