import { z } from "zod";
import { assertKnownKeys } from "../gate/known-keys.ts";
import { Attempt, MAY_HAVE_RUN } from "./attempt.ts";
import { boundsOf, checkedBound, connectionOf, providerUrl } from "./client.ts";
import { FatalError } from "./errors.ts";
import { exchange } from "./http.ts";
import { quotable, resultOf, shapedResultOf } from "./reply.ts";
import {
  type Envelope,
  MESSAGE_OPTIONS,
  messageRequest,
  type SendAsapEnvelopeOptions,
  subjectOf,
} from "./send.ts";
import { eventsOf, type StreamBounds } from "./stream-events.ts";
import { cutOff, isTaskStream, throwIfFailed } from "./stream-payload.ts";

export interface TaskStreamPayload {
  readonly chunk: string;
  /** From 0 to 1. */
  readonly progress?: number | null;
  readonly final: boolean;
  readonly status?: string | null;
}

export interface TaskStreamEnvelope extends Envelope<TaskStreamPayload> {
  /** However the provider spelt it. */
  readonly payload_type: "TaskStream";
}

/** For a stream, `timeoutMs` ends at the reply's headers. There is no limit on the whole. */
interface StreamOptions extends Omit<SendAsapEnvelopeOptions, "signal"> {
  /** The longest silence to wait through. Time in the caller's loop is not counted. 120 000 by default. */
  readonly idleTimeoutMs?: number;
  /** 1 MiB by default. */
  readonly maxEventBytes?: number;
}

export interface AsapStreamClientOptions extends StreamOptions {
  /** The provider. */
  readonly baseUrl: URL | string;
}

export interface StreamTaskStreamEnvelopesOptions extends StreamOptions {
  /** The route's full URL, such as "https://pay.example/asap/stream". */
  readonly streamUrl: URL | string;
  readonly envelope: object;
  readonly signal?: AbortSignal;
}

export interface AsapStreamClient {
  stream(
    envelope: object,
    options?: { readonly signal?: AbortSignal },
  ): AsyncGenerator<TaskStreamEnvelope, void>;
}

const STREAM_OPTIONS = [...MESSAGE_OPTIONS, "idleTimeoutMs", "maxEventBytes"];

const EVENT = z.looseObject({
  payload_type: z.string().refine(isTaskStream),
  payload: z.looseObject({
    chunk: z.string().default(""),
    progress: z.number().nullish(),
    final: z.boolean().default(false),
    status: z.string().nullish(),
  }),
});

export function createAsapStreamClient(config: AsapStreamClientOptions): AsapStreamClient {
  assertKnownKeys("createAsapStreamClient", config, ["baseUrl", ...STREAM_OPTIONS]);
  const streamUrl = new URL("asap/stream", providerUrl(config.baseUrl));
  const fixed = { ...boundsOf(config), ...streamBoundsOf(config), asapVersion: config.asapVersion };
  return {
    stream(envelope, options = {}) {
      assertKnownKeys("stream", options, ["signal"]);
      const { signal } = options;
      return streamTaskStreamEnvelopes({
        ...connectionOf(config),
        ...fixed,
        streamUrl,
        envelope,
        signal,
      });
    },
  };
}

/**
 * Sends one message, with no gate in front, and yields its answer up to the final event. A stream
 * that is refused, fails or is cut off throws. Leaving the loop closes the connection.
 */
export async function* streamTaskStreamEnvelopes(
  options: StreamTaskStreamEnvelopesOptions,
): AsyncGenerator<TaskStreamEnvelope, void> {
  const known = ["streamUrl", "envelope", "signal", ...STREAM_OPTIONS];
  assertKnownKeys("streamTaskStreamEnvelopes", options, known);
  const bounds = streamBoundsOf(options);
  const subject = subjectOf("stream a task", options.envelope);
  // Checked as a provider's URL is, less the closing slash, which a gateway would redirect.
  const url = new URL(providerUrl(options.streamUrl).href.slice(0, -1));
  const request = messageRequest(url, options.envelope, options);
  const headers = { ...request.headers, accept: "text/event-stream" };

  const answer = await exchange({ ...request, headers }, options, (response, attempt) =>
    isEventStream(response) ? attempt : undefined,
  );
  if (!(answer instanceof Attempt)) {
    resultOf(answer, subject); // A refusal comes as JSON, mostly with HTTP 200.
    const message = `${url.origin} did not answer with an event stream. Check the URL${MAY_HAVE_RUN}`;
    throw new FatalError({ taxonomyCode: "BAD_REPLY", message, status: answer.status });
  }

  try {
    for await (const data of eventsOf(answer, bounds)) {
      options.signal?.throwIfAborted();
      const event = shapedResultOf({ status: 200, body: answer.parse(data) }, EVENT, subject);
      const { payload } = event;
      // Thrown instead of yielded: a loop that breaks on `final` would never see the error.
      throwIfFailed(payload, () => quotable(payload.chunk, subject.args));
      if (payload.final) answer.close();
      yield { ...event, payload_type: "TaskStream" };
      if (payload.final) return;
    }
    throw cutOff();
  } finally {
    answer.close();
  }
}

function isEventStream({ ok, headers }: Response): boolean {
  return ok && /^text\/event-stream\b/i.test(headers.get("content-type") ?? "");
}

function streamBoundsOf({ idleTimeoutMs, maxEventBytes }: StreamOptions): StreamBounds {
  return {
    idleTimeoutMs: checkedBound("idleTimeoutMs", idleTimeoutMs ?? 120_000),
    maxEventBytes: checkedBound("maxEventBytes", maxEventBytes ?? 1024 * 1024),
  };
}
