// What happens inside a tool and is hidden by its `errorFunction`.
import { AsyncLocalStorage } from "node:async_hooks";
import { getCurrentSpan } from "@openai/agents";
import { findToolwardenError, type ToolwardenError } from "../../../gate/errors.ts";
import type { AnyState } from "../saved.ts";

export interface Watch {
  /** The agent that called the tool. */
  readonly agent: string;
  /** The SDK caught an error: from the tool, or from its schema before the tool began. */
  swallowed?: "failed" | "not-started";
  /** The first error of ours that left a guarded agent which the tool ran. */
  refusal?: ToolwardenError;
  /** The first run that the tool began. */
  inner?: AnyState;
}

const watching = new AsyncLocalStorage<Watch>();
const tapped = new WeakSet<object>();

/** The SDK's only sign of a swallowed error is a note on the current span, with tracing off too. */
export function watch<T>(seen: Watch, run: () => T): T {
  const span = getCurrentSpan();
  if (span && !tapped.has(span)) {
    tapped.add(span);
    const { setError } = span;
    // Parallel calls may share a span, so the async context says whose error it is.
    span.setError = (error) => {
      const current = watching.getStore();
      if (current && error.message === "Error running tool (non-fatal)") {
        const isBadInput = String(error.data?.error).startsWith("InvalidToolInputError:");
        current.swallowed = isBadInput ? "not-started" : "failed";
      }
      setError.call(span, error);
    };
  }
  return watching.run(seen, run);
}

/** The agent whose tool is running here. */
export const enclosingAgent = (): string | undefined => watching.getStore()?.agent;

export function noteInnerRun(state: AnyState): void {
  const outer = watching.getStore();
  if (outer) outer.inner ??= state;
}

/** Runs part of a guarded agent, and shows an error of ours to the tool that runs that agent. */
export async function reporting<T>(run: () => T): Promise<Awaited<T>> {
  try {
    return await run();
  } catch (error) {
    throw reported(error);
  }
}

export function reported(error: unknown): unknown {
  const outer = watching.getStore();
  if (outer) outer.refusal ??= findToolwardenError(error);
  return error;
}
