// One handoff on its way through the gate.
import { randomUUID } from "node:crypto";
import type { RunContext } from "@openai/agents";
import type { Connection, RequestOptions } from "../../asap/client.ts";
import type { JsonObject } from "../../asap/json.ts";
import { fetchManifest } from "../../asap/manifest.ts";
import { sendAsapEnvelope } from "../../asap/send.ts";
import { isGateError } from "../../gate/errors.ts";
import type { Gate } from "../../gate/gate.ts";
import { eitherSignal } from "../../gate/signals.ts";
import { remoteAgents, wardsOf } from "./agent/ward.ts";
import { bindChain } from "./chain.ts";
import {
  type AsapRemoteAgentMode,
  type AsapTaskAddress,
  draftTaskRequestEnvelopeForRemoteAgent,
  taskResultOf,
} from "./remote-envelope.ts";
import type { Run } from "./runs.ts";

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
  const named = { tool: `handoff:${agent.name}`, schema };
  const chainUnder = bindChain(remote.gate, named, provider, () => connection.agentJwt);
  remoteAgents.set(agent, chainUnder);
  let { recipient } = address;

  return async ({ query, context, run, onSend }) => {
    const attempt = { context, agent: run.caller, signal: eitherSignal(remote.signal, run.signal) };
    const chain = chainUnder(wardsOf.get(agent) ?? []);
    const { call, token, settle } = await chain.admit({ query }, attempt);
    const request: RequestOptions = { ...connection, agentJwt: token, signal: call.signal };
    let hasLeft = false;
    try {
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
