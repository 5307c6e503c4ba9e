// What a handoff sends, and what counts as its answer.
import { randomUUID } from "node:crypto";
import type { AgentInputItem } from "@openai/agents";
import { providerUrl } from "../../asap/client.ts";
import { FatalError } from "../../asap/errors.ts";
import { asObject, asString, type JsonObject } from "../../asap/json.ts";
import type { Envelope } from "../../asap/send.ts";
import { throwIfFailed } from "../../asap/stream-payload.ts";
import { assertKnownKeys } from "../../gate/known-keys.ts";
import { delegatedRequest } from "./remote-input.ts";

export type AsapRemoteAgentMode = "delegated" | "autonomous";

export interface AsapTaskAddress {
  /** "urn:asap:agent:openai-agents-adapter" by default. Under bearer auth, the token's owner. */
  readonly sender?: string;
  /** For a handoff, the id in the provider's manifest by default. */
  readonly recipient?: string;
  /** The payload's `skill_id`. "asap-remote-handoff" by default. */
  readonly skillId?: string;
}

interface Draft extends AsapTaskAddress {
  readonly mode: AsapRemoteAgentMode;
  readonly providerUrl: URL;
  readonly turnInput?: string | AgentInputItem[];
}

export const ADDRESS_OPTIONS = ["sender", "recipient", "skillId"] as const;

const AGENT_URN = /^(?=.{0,256}$)urn:asap:agent:[a-z0-9-]+(?::[a-z0-9-]+)?$/;
const UNFINISHED = ["submitted", "working", "input_required"];

/** A `task.request` that holds the delegated request in `turnInput`, and nothing else of it. */
export function draftTaskRequestEnvelopeForRemoteAgent(params: Draft): JsonObject {
  const known = ["mode", "providerUrl", "turnInput", ...ADDRESS_OPTIONS];
  assertKnownKeys("draftTaskRequestEnvelopeForRemoteAgent", params, known);
  const { mode, turnInput = "" } = params;
  checkAddress(mode, params);
  // There is no manifest at hand, and a provider takes only a URN.
  const host = providerUrl(params.providerUrl).hostname.replace(/[^a-z0-9-]/g, "-");
  const query = typeof turnInput === "string" ? turnInput : delegatedRequest(turnInput);
  return {
    asap_version: "2.2",
    sender: params.sender ?? "urn:asap:agent:openai-agents-adapter",
    recipient: params.recipient ?? `urn:asap:agent:${host}`,
    payload_type: "task.request",
    payload: {
      // A shared id would mix users' requests at a provider that keeps conversations.
      conversation_id: `openai-agents-handoff-${randomUUID()}`,
      skill_id: params.skillId ?? "asap-remote-handoff",
      input: { query, asap_agent_mode: mode },
    },
    extensions: { asap_agent_mode: mode },
  };
}

export function checkAddress(mode: AsapRemoteAgentMode, address: AsapTaskAddress): void {
  if (mode !== "delegated" && mode !== "autonomous") {
    throw new TypeError('mode must be "delegated" or "autonomous"');
  }
  for (const key of ["sender", "recipient"] as const) {
    if (address[key] !== undefined && !AGENT_URN.test(asString(address[key]) ?? "")) {
      throw new TypeError(`${key} must be a URN in lower case, such as "urn:asap:agent:billing"`);
    }
  }
  if (address.skillId !== undefined && !asString(address.skillId)) {
    throw new TypeError("skillId must be the id of a skill in the provider's manifest");
  }
}

/** The result of a completed task. A provider reports every other end as a success too. */
export function taskResultOf({ payload }: Envelope): unknown {
  const { status, result, task_id } = asObject(payload);
  if (status === "completed") return result ?? null;
  throwIfFailed(payload);
  if (!UNFINISHED.includes(status as string)) {
    const message = "The provider answered the handoff with no known task status. It may have run";
    throw new FatalError({ taxonomyCode: "BAD_REPLY", message });
  }
  throw new FatalError({
    taxonomyCode: "TASK_UNFINISHED",
    message: `The provider's task is still "${status}", so there is no answer. Follow it up by details.taskId`,
    details: { status, taskId: asString(task_id) },
  });
}
