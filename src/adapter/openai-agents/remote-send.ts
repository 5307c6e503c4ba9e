// One handoff on its way through the gate.
import { randomUUID } from "node:crypto";
import type { RunContext } from "@openai/agents";
import type { Connection, RequestOptions } from "../../asap/client.ts";
import { credentialOf } from "../../asap/http.ts";
import type { JsonObject } from "../../asap/json.ts";
import { fetchManifest } from "../../asap/manifest.ts";
import { sendAsapEnvelope } from "../../asap/send.ts";
import { isGateError } from "../../gate/errors.ts";
import type { BoundTool, Gate } from "../../gate/gate.ts";
import type { Outcome } from "../../gate/guard.ts";
import type { Admission } from "../../gate/path.ts";
import { remoteAgents, wardsOf } from "./agent/ward.ts";
import {
  type AsapRemoteAgentMode,
  type AsapTaskAddress,
  draftTaskRequestEnvelopeForRemoteAgent,
  taskResultOf,
} from "./remote-envelope.ts";
import type { Run } from "./remote-run.ts";

/** Where an agent's handoffs go, and what stands in front of them. */
export interface Remote {
  readonly provider: URL;
  readonly connection: Connection;
  readonly mode: AsapRemoteAgentMode;
  readonly address: AsapTaskAddress;
  readonly gate: Pick<Gate, "bind">;
  readonly signal?: AbortSignal;
}

interface Handoff {
  readonly query: string;
  readonly context: RunContext;
  readonly run: Run;
  /** Called once the gate has allowed it, just before it leaves. */
  onSend(envelope: JsonObject): void;
}

/** Resolves with the result of the provider's completed task. */
export type SendHandoff = (handoff: Handoff) => Promise<unknown>;

const schema = {
  type: "object",
  properties: { query: { type: "string" } },
  required: ["query"],
  additionalProperties: false,
};

/** A handoff passes the agent's own gate, and every gate that `guardAgent` has put over the agent. */
export function bindHandoff(agent: { readonly name: string }, remote: Remote): SendHandoff {
  const { provider, connection, mode, address } = remote;
  const tool = `handoff:${agent.name}`;
  const bindings = new WeakMap<object, BoundTool>();
  const bindTo = (gate: Remote["gate"]): BoundTool => {
    const bound = bindings.get(gate) ?? gate.bind({ tool, provider: provider.href, schema });
    bindings.set(gate, bound);
    return bound;
  };
  bindTo(remote.gate);
  remoteAgents.set(agent, bindTo);
  let { recipient } = address;

  return async ({ query, context, run, onSend }) => {
    const gates = new Set([remote.gate, ...(wardsOf.get(agent) ?? []).map(({ gate }) => gate)]);
    const signals = [remote.signal, run.signal].filter((given) => given !== undefined);
    let request: RequestOptions = { ...connection, signal: AbortSignal.any(signals) };
    const admissions: Admission[] = [];
    const settle = (outcome: Outcome): void => {
      for (const admission of admissions) admission.settle(outcome);
    };
    let hasLeft = false;
    try {
      for (const gate of gates) {
        // Each gate draws its tokens from the one before, so all of them see the one that is sent.
        const credential = credentialOf(request.agentJwt, provider);
        const attempt = { context, agent: run.caller, credential, signal: request.signal };
        const admission = await bindTo(gate).admit({ query }, attempt);
        admissions.push(admission);
        request = { ...connection, agentJwt: admission.token, signal: admission.call.signal };
      }
      // After the decision, so that a denied handoff makes no request at all.
      recipient ??= (await fetchManifest(provider, request)).id;
      const draft = { ...address, recipient, mode, providerUrl: provider, turnInput: query };
      const envelope = { id: randomUUID(), ...draftTaskRequestEnvelopeForRemoteAgent(draft) };
      onSend(structuredClone(envelope));
      hasLeft = true;
      const result = taskResultOf((await sendAsapEnvelope(provider, envelope, request)).envelope);
      settle({ status: "ran", result });
      return result;
    } catch (error) {
      const mayHaveRun = hasLeft && (!isGateError(error) || error === request.signal?.reason);
      settle({ status: mayHaveRun ? "failed" : "not-started", error });
      throw error;
    }
  };
}
