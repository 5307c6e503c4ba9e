import { randomUUID } from "node:crypto";
import { z } from "zod";
import { assertKnownKeys } from "../gate/known-keys.ts";
import { isRecord } from "../log/json.ts";
import { CONNECTION_OPTIONS, providerUrl, type RequestOptions } from "./client.ts";
import { type Request, send } from "./http.ts";
import { asObject, type JsonObject } from "./json.ts";
import { type Subject, shapedResultOf } from "./reply.ts";

export type SendAsapFetch = typeof fetch;

export interface SendAsapEnvelopeOptions extends RequestOptions {
  /** One version, or a comma list in order of preference. "2.2" by default. */
  readonly asapVersion?: string;
}

/** A message from a provider. Fields that are not named here come through unchecked. */
export interface Envelope<Payload = JsonObject> {
  readonly payload_type: string;
  readonly payload: Payload;
  readonly [field: string]: unknown;
}

export const MESSAGE_OPTIONS = [...CONNECTION_OPTIONS, "asapVersion"] as const;

const ANSWER = z.looseObject({
  envelope: z.looseObject({ payload_type: z.string(), payload: z.looseObject({}) }),
});

/**
 * Sends one message, with no gate in front, and returns the answer. A refusal is thrown. A task
 * that failed is an answer: read `envelope.payload.status`.
 */
export async function sendAsapEnvelope(
  provider: URL | string,
  envelope: JsonObject,
  options: SendAsapEnvelopeOptions = {},
): Promise<{ readonly envelope: Envelope }> {
  assertKnownKeys("sendAsapEnvelope", options, [...MESSAGE_OPTIONS, "signal"]);
  const request = messageRequest(new URL("asap", providerUrl(provider)), envelope, options);
  const subject = subjectOf("take a message", envelope);
  return shapedResultOf(await send(request, options), ANSWER, subject);
}

/** The `asap.send` call, which is the same whether one answer or a stream is wanted. */
export function messageRequest(
  url: URL,
  envelope: object,
  options: SendAsapEnvelopeOptions,
): Request {
  if (!isRecord(envelope)) {
    throw new TypeError(
      "An envelope is an object with sender, recipient, payload_type and payload",
    );
  }
  const { asapVersion = "2.2" } = options;
  if (typeof asapVersion !== "string" || !/^\w[\w., -]*$/.test(asapVersion)) {
    throw new TypeError('asapVersion must be a version or a list, such as "2.2" or "2.2, 2.1"');
  }
  const filled = {
    ...envelope,
    id: envelope.id ?? randomUUID(),
    timestamp: envelope.timestamp ?? new Date().toISOString(),
  };
  const key = randomUUID();
  const params = { envelope: filled, idempotency_key: key };
  return {
    url,
    headers: { "asap-version": asapVersion, "x-idempotency-key": key },
    body: { jsonrpc: "2.0", method: "asap.send", params, id: randomUUID() },
  };
}

/** A task's input is to a message what its arguments are to a call. */
export function subjectOf(action: string, envelope: object): Subject {
  const payload = asObject(asObject(envelope).payload);
  return { action, args: payload.input ?? payload };
}
