import { createParser } from "eventsource-parser";
import type { Attempt } from "./attempt.ts";

export interface StreamBounds {
  readonly idleTimeoutMs: number;
  readonly maxEventBytes: number;
}

// The parser's buffer also holds the "data: " before an event and the line break after it.
const FRAMING = 8;

/** The data of each server-sent event. Nothing is read until the last chunk's events are taken. */
export async function* eventsOf(
  attempt: Attempt,
  { idleTimeoutMs, maxEventBytes }: StreamBounds,
): AsyncGenerator<string> {
  const idle = `got nothing for ${idleTimeoutMs} ms (idleTimeoutMs)`;
  const tooLarge = (): Error =>
    attempt.failure(
      "EVENT_TOO_LARGE",
      `got an event of over ${maxEventBytes} bytes (maxEventBytes)`,
    );

  const decoder = new TextDecoder();
  const ready: string[] = [];
  let overflowed = false;
  const parser = createParser({
    // This stops an event that never ends. It counts characters, so bytes are counted below.
    maxBufferSize: maxEventBytes + FRAMING,
    onEvent: ({ data }) => ready.push(data),
    onError({ type }) {
      overflowed ||= type === "max-buffer-size-exceeded";
    },
  });

  while (!overflowed) {
    const chunk = await attempt.within(idleTimeoutMs, idle, () => attempt.read());
    if (!chunk) return;
    parser.feed(decoder.decode(chunk, { stream: true }));
    for (const data of ready.splice(0)) {
      if (Buffer.byteLength(data) > maxEventBytes) throw tooLarge();
      if (data !== "") yield data;
    }
  }
  throw tooLarge();
}
