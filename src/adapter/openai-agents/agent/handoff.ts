import { Agent, type Handoff, handoff, type RunContext } from "@openai/agents";
import { GuardError } from "../../../gate/errors.ts";
import { currentRun } from "../runs.ts";
import { type Admitted, admitAll } from "./admit.ts";
import { dropOptionalNulls } from "./strict.ts";
import { type AnyAgent, missingSeam, type Offered, remoteAgents, wardsOf } from "./ward.ts";
import { reporting } from "./watch.ts";

export type AnyHandoff = Handoff<unknown, AnyAgent["outputType"]>;

/** The agents that each run was let through to. */
const judged = new WeakMap<RunContext, WeakSet<AnyAgent>>();
let stockCallback: string | undefined;

export function offeredHandoff(target: AnyAgent, via?: AnyHandoff): Offered {
  const hasInput = Object.keys(via?.inputJsonSchema.properties ?? {}).length > 0;
  return {
    name: `handoff:${target.name}`,
    parameters: hasInput ? via?.inputJsonSchema : undefined,
    strict: via?.strictJsonSchema ?? true,
  };
}

/** A copy for one agent, since others may share the handoff. `reach` guards whoever it leads to. */
export function coverHandoff(
  from: AnyAgent,
  original: AnyHandoff,
  reach: (target: AnyAgent) => void,
): AnyHandoff {
  // What `handoff()` builds always returns its own agent, so `onHandoff` can wait for the gate.
  stockCallback ??= String(handoff(from).onInvokeHandoff);
  const isStock = String(original.onInvokeHandoff) === stockCallback;

  async function admit(target: AnyAgent, context: RunContext, input: string): Promise<Admitted> {
    reach(target);
    const offered = offeredHandoff(target, original);
    const wards = remoteAgents.has(target) ? [] : (wardsOf.get(from) ?? []);
    const args = isStock && !offered.parameters ? {} : argumentsOf(input, offered);
    const admitted = await admitAll(wards, offered, args, { context, agent: from.name });
    if ("error" in admitted) throw admitted.error;
    return admitted;
  }

  async function invoke(context: RunContext, input: string): Promise<AnyAgent> {
    const early = isStock ? await admit(original.agent, context, input) : undefined;
    let target: AnyAgent;
    try {
      target = await original.onInvokeHandoff(context, input);
      if (!(target instanceof Agent)) throw new TypeError("A handoff must return an Agent");
    } catch (error) {
      early?.settle({ status: "failed", error });
      throw error;
    }
    const asDeclared = target === original.agent ? early : undefined;
    if (!asDeclared) early?.settle({ status: "failed" });
    (asDeclared ?? (await admit(target, context, input))).settle({ status: "ran" });
    const run = currentRun();
    if (run) run.caller = from.name;
    judged.set(context, (judged.get(context) ?? new WeakSet()).add(target));
    return target;
  }

  const onInvokeHandoff: AnyHandoff["onInvokeHandoff"] = (context, input) =>
    reporting(() => invoke(context, input));
  const copy = Object.create(Object.getPrototypeOf(original));
  return Object.assign(copy, original, { onInvokeHandoff });
}

export function assertJudged(context: RunContext, target: AnyAgent): void {
  if (!judged.get(context)?.has(target)) throw missingSeam("a handoff went round the gate");
}

function argumentsOf(input: string, { name, parameters, strict }: Offered): unknown {
  try {
    const args: unknown = JSON.parse(input || "{}");
    if (strict) dropOptionalNulls(args, parameters);
    return args;
  } catch {
    throw new GuardError("arguments", `The arguments of "${name}" are not JSON`);
  }
}
