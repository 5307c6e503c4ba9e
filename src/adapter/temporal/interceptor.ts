import { CompleteAsyncError, type Context, type Info } from "@temporalio/activity";
import { failure } from "../../gate/describe.ts";
import { isGateError } from "../../gate/errors.ts";
import type { BoundTool, Gate } from "../../gate/gate.ts";
import { isId, isIdList } from "../../gate/ids.ts";
import { assertKnownKeys } from "../../gate/known-keys.ts";
import type { Admission } from "../../gate/path.ts";
import type { ToolOptions } from "../../gate/tool.ts";
import { ruleName } from "../../gate/tool-name.ts";
import { digest } from "../../log/json.ts";
import { activityKey, Lease } from "./attempt.ts";
import { toFailure } from "./failure.ts";
import { isPlumbing, unwrap } from "./unwrap.ts";

export interface GuardWorkerOptions {
  /** By the name of an activity, an MCP tool or a handoff. One that is not listed is still guarded. */
  tools?: Record<string, Pick<ToolOptions, "schema" | "idempotent" | "reference">>;
  /** Activities that are no tools, and run with no decision and no receipt. */
  unguarded?: readonly string[];
  /** How many attempts a call gets while `identify`, `facts` or a guard throws. 10 by default. */
  guardAttempts?: number;
}

/** What the gate's `identify` and `signal` get. */
export interface ActivityCallContext {
  info: Info;
  /** As the workflow's interceptors set them. */
  headers: Input["headers"];
  /** For an MCP call, the name of its server. */
  server?: string;
  /** For an MCP call, what the workflow passed to the server's factory. */
  factoryArgument?: unknown;
}

// The worker's own types would make its native package a peer of ours.
interface Input {
  readonly args: unknown[];
  readonly headers: Record<
    string,
    { metadata?: Record<string, Uint8Array> | null; data?: Uint8Array | null }
  >;
}
type Execute = (input: Input, next: (input: Input) => Promise<unknown>) => Promise<unknown>;
export type InterceptorFactory = (activity: Context) => { inbound: { execute: Execute } };

export function interceptor(
  gate: Pick<Gate, "bind">,
  options: GuardWorkerOptions,
): InterceptorFactory {
  assertKnownKeys("guardWorker()", options, ["tools", "unguarded", "guardAttempts"]);
  const { tools = {}, unguarded = [], guardAttempts = 10 } = options;
  if (!isIdList(unguarded)) throw new TypeError("unguarded must be a list of activity names");
  if (!Number.isInteger(guardAttempts) || guardAttempts < 1) {
    throw new TypeError("guardAttempts must be a whole number of 1 or more");
  }
  const bound = bindTools(gate, tools);

  async function admit(activity: Context, { args, headers }: Input): Promise<Admission> {
    const { info } = activity;
    const lease = new Lease(activity);
    let name = info.activityType;
    let admission: Admission | undefined;
    try {
      const { tool, args: sent, agent, ...mcp } = unwrap(name, args);
      name = tool;
      admission = await bound(tool).admit(sent, {
        context: { info, headers, ...mcp } satisfies ActivityCallContext,
        agent,
        session: sessionOf(info),
        key: activityKey(info),
        signal: lease.signal,
      });
      await lease.confirm();
      return admission;
    } catch (error) {
      admission?.settle({ status: "not-started", error });
      // Temporal knows a cancellation by its own error.
      const isAborted =
        isGateError(error) && error.code === "GUARD_FAILED" && error.failure === "aborted";
      if (isAborted) activity.cancellationSignal.throwIfAborted();
      throw toFailure(name, error, info.attempt < guardAttempts);
    } finally {
      lease.release();
    }
  }

  return (activity) => ({
    inbound: {
      async execute(input, next) {
        const { activityType } = activity.info;
        if (isPlumbing(activityType) || unguarded.includes(activityType)) return next(input);
        const { settle } = await admit(activity, input);
        try {
          const result = await next(input);
          settle({ status: "ran", result });
          return result;
        } catch (error) {
          settle(
            error instanceof CompleteAsyncError ? { status: "ran" } : { status: "failed", error },
          );
          throw error;
        }
      },
    },
  });
}

/** Binds the listed tools now, so that a policy that misfits them stops the worker from starting. */
function bindTools(
  gate: Pick<Gate, "bind">,
  tools: NonNullable<GuardWorkerOptions["tools"]>,
): (tool: string) => BoundTool {
  const listed = new Map<string, Partial<ToolOptions>>();
  const bound = new Map<string, BoundTool>();
  const bind = (tool: string): BoundTool => {
    // The workflow waits for an approval. An activity that did would only time out.
    const made = gate.bind({ ...listed.get(ruleName(tool)), tool, approvalWaitMs: 0 });
    bound.set(tool, made);
    return made;
  };
  for (const [tool, options] of Object.entries(tools)) {
    assertKnownKeys(`The tool "${tool}"`, options, ["schema", "idempotent", "reference"]);
    listed.set(ruleName(tool), options);
    bind(tool);
  }
  return (tool) => {
    try {
      return bound.get(tool) ?? bind(tool);
    } catch (cause) {
      throw failure("guard", "Binding the tool", cause);
    }
  };
}

function sessionOf({ workflowExecution }: Info): string | undefined {
  const id = workflowExecution?.workflowId;
  return id && !isId(id) ? digest(id) : id;
}
