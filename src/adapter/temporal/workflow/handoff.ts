import { scheduleActivity } from "@temporalio/workflow";
import { HANDOFF_ACTIVITY, type HandoffInput } from "../wire.ts";
import { type WaitOptions, withApproval } from "./approval.ts";
import { failWith } from "./failure.ts";
import { patch } from "./patch.ts";

/** The Agents SDK's `Handoff`, which is no peer of this entry. */
interface Handoff {
  agent: { name: string };
  onInvokeHandoff(context: unknown, input: string): unknown;
  clone(): Handoff;
}

const mayAsk = patch(HANDOFF_ACTIVITY);

/** Makes a handoff a call to the tool `handoff:<agent name>`, by the agent named `from`. */
export function guardHandoff<Guarded extends Handoff>(
  from: string,
  handoff: Guarded,
  options: WaitOptions = {},
): Guarded {
  const { agent } = handoff;
  const ask = withApproval(
    (input: string) =>
      scheduleActivity(HANDOFF_ACTIVITY, [{ from, to: agent.name, input } satisfies HandoffInput], {
        taskQueue: options.taskQueue,
        startToCloseTimeout: "1 minute",
      }),
    options,
  );
  const guarded = handoff.clone() as Guarded;
  guarded.onInvokeHandoff = async (context, input) => {
    if (!mayAsk()) return handoff.onInvokeHandoff(context, input);
    await ask(input);
    // Temporal's runner runs the declared agent whatever the callback returns, and others do not.
    if ((await handoff.onInvokeHandoff(context, input)) === agent) return agent;
    return failWith({
      code: "GUARD_FAILED",
      failure: "changed",
      tool: `handoff:${agent.name}`,
      reason:
        "The handoff returned another agent than it declares. Give each agent its own handoff",
    });
  };
  return guarded;
}
