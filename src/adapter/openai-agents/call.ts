// One ASAP call on its way through the gate, and the escalation that may follow it.
import { executeCapability } from "../../asap/capabilities.ts";
import { type AsapExecuteClient, connectionOf } from "../../asap/client.ts";
import { FatalError } from "../../asap/errors.ts";
import type { JsonObject } from "../../asap/json.ts";
import type { Attempt } from "../../gate/describe.ts";
import { CapabilityNotGrantedError, isGateError } from "../../gate/errors.ts";
import type { Admission } from "../../gate/path.ts";
import { GRANT_GUARD } from "../../guards/capability-grant.ts";
import type { Chain } from "./chain.ts";
import type { AsapToolsForOpenAIAgentsOptions } from "./options.ts";

/** A capability that is bound to its gates. */
export interface Target {
  readonly client: AsapExecuteClient;
  readonly options: AsapToolsForOpenAIAgentsOptions;
  readonly chain: Chain;
  readonly provider: string;
  readonly capability: string;
}

/** With `escalate`, a call that lacks its grant asks for it, and is then made anew, once. */
export async function callCapability(
  target: Target,
  args: unknown,
  attempt: Attempt,
): Promise<unknown> {
  const { escalate } = target.options;
  if (!escalate) return send(target, await admit(target, args, attempt));

  let admission: Admission | undefined;
  try {
    admission = await admit(target, args, attempt);
    return await send(target, admission);
  } catch (error) {
    // A provider may name any capability in its refusal. The gate judged only this one.
    if (!isNotGranted(error) || error.requiredCapability !== target.capability) throw error;
    if (!admission && !(await passesOtherGuards(target, args, attempt))) throw error;
  }
  await escalate.requestCapability(target.capability, { signal: attempt.signal });
  return send(target, await admit(target, args, attempt));
}

async function admit(target: Target, args: unknown, attempt: Attempt): Promise<Admission> {
  try {
    return await target.chain.admit(args, attempt);
  } catch (error) {
    if (!isNotGranted(error)) throw error;
    const hook = target.options.requestCapability ?? (() => error.requestCapability());
    const request = async (capability: string): Promise<void> => {
      // The run is over by now, and its signal may have fired.
      if (await passesOtherGuards(target, args, { ...attempt, signal: undefined })) {
        return hook(capability);
      }
      const message = `The gate would refuse this call even with a grant, so ${JSON.stringify(capability)} was not requested`;
      throw new FatalError({ taxonomyCode: "ESCALATION_REFUSED", message });
    };
    throw new CapabilityNotGrantedError(error.requiredCapability, request, error.message);
  }
}

async function send(target: Target, { call, token, settle }: Admission): Promise<unknown> {
  try {
    const result = await executeCapability(
      target.provider,
      target.capability,
      call.args as JsonObject,
      {
        ...connectionOf(target.client),
        agentJwt: token,
        requestCapability: target.options.requestCapability,
        signal: call.signal,
      },
    );
    settle({ status: "ran", result });
    return result;
  } catch (error) {
    // The provider wants a grant or an approval first, or a guard refused the token of a retry.
    // An abort may carry any error as its reason, and says nothing of what ran.
    const wasRefused = isGateError(error) && error !== call.signal?.reason;
    settle({ status: wasRefused ? "not-started" : "failed", error });
    throw error;
  }
}

/** A guard's denial ends the chain, so the guards after it have not seen the call. */
async function passesOtherGuards(
  target: Target,
  args: unknown,
  attempt: Attempt,
): Promise<boolean> {
  const without = { ...attempt, ...target.chain.attempt, without: GRANT_GUARD };
  for (const bound of target.chain.bound) {
    const { effect } = await bound.preview(args, without);
    if (effect !== "allow" && effect !== "ask") return false;
  }
  return true;
}

function isNotGranted(error: unknown): error is CapabilityNotGrantedError {
  return isGateError(error) && error.code === "CAPABILITY_NOT_GRANTED";
}
