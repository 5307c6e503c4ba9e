import { patched, scheduleActivity } from "@temporalio/workflow";
import { HANDOFF_ACTIVITY, type HandoffInput } from "../wire.ts";
import { type WaitOptions, withApproval } from "./approval.ts";
import { failWith } from "./failure.ts";

/** The Agents SDK's `Handoff`, which is no peer of this entry. */
interface Handoff {
  agent: { name: string };
  onInvokeHandoff(context: unknown, input: string): unknown;
  clone(overrides?: object): Handoff;
}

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
    if (!patched(HANDOFF_ACTIVITY)) return handoff.onInvokeHandoff(context, input);
    await ask(input);
    // Temporal's runner runs the declared agent whatever the callback returns, and others do not.
    if ((await handoff.onInvokeHandoff(context, input)) === agent) return agent;
    return refuseSwap(agent.name);
  };
  return pinned(guarded, agent.name);
}

/** A clone keeps the callback, and so the decision, but may be given any agent. */
function pinned<Guarded extends Handoff>(handoff: Guarded, name: string): Guarded {
  const clone = handoff.clone.bind(handoff);
  handoff.clone = (overrides) => {
    const copy = clone(overrides);
    return copy.agent.name === name ? pinned(copy, name) : refuseSwap(name);
  };
  return handoff;
}

function refuseSwap(name: string): never {
  return failWith({
    code: "GUARD_FAILED",
    failure: "changed",
    tool: `handoff:${name}`,
    reason: "The handoff leads to another agent than it declared. Give each agent its own handoff",
  });
}
