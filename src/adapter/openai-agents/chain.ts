// What goes to a provider passes its own gate, and every gate that `guardAgent` has put over it.

import type { AgentJwt } from "../../asap/client.ts";
import { credentialOf } from "../../asap/http.ts";
import type { Attempt } from "../../gate/describe.ts";
import type { BoundTool } from "../../gate/gate.ts";
import type { Outcome } from "../../gate/guard.ts";
import type { Admission } from "../../gate/path.ts";
import type { ToolOptions } from "../../gate/tool.ts";
import type { Ward } from "./agent/ward.ts";

export interface Chain {
  /** One for each gate, the tool's own first. */
  readonly bound: readonly BoundTool[];
  /** What each of them is told of a call, beside the adapter's own part. */
  readonly attempt: Pick<Attempt, "credential">;
  /** If one gate refuses, those before it learn that nothing started. */
  admit(args: unknown, attempt: Attempt): Promise<Admission>;
  /** Whose gate threw this. */
  refuserOf(error: unknown): Ward | undefined;
}

export function bindChain(
  own: Ward["gate"],
  tool: Omit<ToolOptions, "provider">,
  provider: URL,
  agentJwt: () => AgentJwt | undefined,
): (wards: readonly Ward[]) => Chain {
  const bindings = new WeakMap<object, BoundTool>();
  const bindTo = ({ gate }: Ward): BoundTool => {
    const bound = bindings.get(gate) ?? gate.bind({ ...tool, provider: provider.href });
    bindings.set(gate, bound);
    return bound;
  };
  bindTo({ gate: own });

  return (wards) => {
    const others = wards.filter(({ gate }) => gate !== own);
    const first = { credential: credentialOf(agentJwt(), provider) };
    const refusers = new Map<unknown, Ward>();
    return {
      bound: [{ gate: own }, ...others].map(bindTo),
      attempt: first,
      refuserOf: (error) => refusers.get(error),
      async admit(args, attempt) {
        let last = await bindTo({ gate: own }).admit(args, { ...attempt, ...first });
        const admissions = [last];
        const settle = (outcome: Outcome): void => {
          for (const admission of admissions) admission.settle(outcome);
        };
        for (const ward of others) {
          // Each gate draws its tokens from the one before, so all of them see the one that is sent.
          const passed = {
            credential: credentialOf(last.token, provider),
            signal: last.call.signal,
          };
          try {
            last = await bindTo(ward).admit(args, { ...attempt, ...passed });
          } catch (error) {
            refusers.set(error, ward);
            settle({ status: "not-started", error });
            throw error;
          }
          admissions.push(last);
        }
        return { ...last, settle };
      },
    };
  };
}
