// One handoff on its way through the gate.
import { randomUUID } from "node:crypto";
import type { RunContext } from "@openai/agents";
import type { Connection } from "../../asap/client.ts";
import { credentialOf } from "../../asap/http.ts";
import type { JsonObject } from "../../asap/json.ts";
import { fetchManifest } from "../../asap/manifest.ts";
import { sendAsapEnvelope } from "../../asap/send.ts";
import { isGateError } from "../../gate/errors.ts";
import type { Gate } from "../../gate/gate.ts";
import { callerOf } from "./marks.ts";
import {
  type AsapRemoteAgentMode,
  type AsapTaskAddress,
  draftTaskRequestEnvelopeForRemoteAgent,
  taskResultOf,
} from "./remote-envelope.ts";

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
  readonly signal?: AbortSignal;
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

export function bindHandoff(name: string, remote: Remote): SendHandoff {
  const { provider, connection, mode, address, gate } = remote;
  const bound = gate.bind({ tool: `handoff:${name}`, provider: provider.href, schema });
  let { recipient } = address;

  return async ({ query, context, signal: runSignal, onSend }) => {
    const { call, token, settle } = await bound.admit(
      { query },
      {
        context,
        signal: AbortSignal.any([remote.signal, runSignal].filter((given) => given !== undefined)),
        agent: callerOf(context),
        credential: credentialOf(connection.agentJwt, provider),
      },
    );
    const request = { ...connection, agentJwt: token, signal: call.signal };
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
      const mayHaveRun = hasLeft && (!isGateError(error) || error === call.signal?.reason);
      settle({ status: mayHaveRun ? "failed" : "not-started", error });
      throw error;
    }
  };
}
