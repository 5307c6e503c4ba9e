import assert from "node:assert/strict";
import { fetchManifest, sendAsapEnvelope, streamTaskStreamEnvelopes } from "toolwarden/asap";
import type { Received } from "../../support/loopback.ts";
import type { Exchange } from "./recording.ts";

// Our client sends no batch, no malformed JSON-RPC, no encoded body and no If-None-Match.
const UNSENDABLE =
  /^(send\.(parse_error|no_id|unknown_method|params_array|no_envelope|bad_encoding|batch.*)|manifest\.not_modified)$/;

export const isMessage = ({ name }: Exchange): boolean =>
  /^(send\.|stream\.|manifest\.|limit\.send)/.test(name) && !UNSENDABLE.test(name);

const STREAM_FAILURES: Record<string, string> = {
  "stream.dotted_type": "STREAM_CUT_OFF",
  "stream.crash_midway": "STREAM_CUT_OFF",
  "stream.crash_first": "STREAM_CUT_OFF",
  "stream.final_failed": "TASK_FAILED",
};

export const recordedEvents = (text = "") =>
  [...text.matchAll(/^data: (.*)$/gm)].map(([, json = ""]) => JSON.parse(json));

/** Makes the recorded request through our client. A stream's events are checked on the way. */
export async function callMessage(exchange: Exchange, origin: URL): Promise<unknown> {
  const { name, request, response } = exchange;
  if (name.startsWith("manifest.")) return fetchManifest(origin);
  const { envelope } = request.body.params;
  const options = {
    agentJwt: (request.headers.authorization as string | undefined)?.replace("Bearer ", ""),
    asapVersion: request.headers["asap-version"],
    maxRetryWaitMs: 0,
  };
  if (!name.startsWith("stream.")) return sendAsapEnvelope(origin, envelope, options);

  const seen: unknown[] = [];
  const streamUrl = new URL(request.path, origin);
  try {
    for await (const event of streamTaskStreamEnvelopes({ streamUrl, envelope, ...options })) {
      seen.push(event);
    }
  } finally {
    const expected = recordedEvents(response.bodyText)
      .filter(({ payload }) => payload.status !== "failed")
      .map((event) => ({ ...event, payload_type: "TaskStream" }));
    assert.deepEqual(seen, expected);
  }
}

export function streamFailure({ name }: Exchange): object | undefined {
  const code = STREAM_FAILURES[name];
  return code ? { name: "FatalError", code } : undefined;
}

/** Our request is the recorded one, but for the ids and defaults that our client adds. */
export function assertSameMessage(sent: Received, { request }: Exchange): void {
  assert.deepEqual([sent.method, sent.url], [request.method, request.path]);
  assert.equal(sent.headers.authorization, request.headers.authorization);
  for (const [name, value] of Object.entries(request.headers)) {
    if (name !== "x-idempotency-key") assert.equal(sent.headers[name], value);
  }
  if (!request.body) return;
  const call = JSON.parse(sent.text);
  const { id, timestamp } = call.params.envelope;
  assert.ok(call.id && id && timestamp);
  assert.deepEqual(call, {
    ...request.body,
    id: call.id,
    params: {
      envelope: { id, timestamp, ...request.body.params.envelope },
      idempotency_key: sent.headers["x-idempotency-key"],
    },
  });
}
