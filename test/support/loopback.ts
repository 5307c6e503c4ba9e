import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";

export interface Received {
  method: string;
  /** The path with its query. */
  url: string;
  headers: IncomingMessage["headers"];
  text: string;
}

export interface Loopback {
  url: URL;
  /** Every request so far, oldest first. */
  requests: Received[];
  close(): Promise<void>;
}

/** An HTTP server on a free loopback port. */
export async function listen(
  answer: (request: Received, response: ServerResponse) => unknown,
): Promise<Loopback> {
  const requests: Received[] = [];
  const server = createServer(async (incoming, response) => {
    try {
      const { method = "GET", url = "/", headers } = incoming;
      const request = { method, url, headers, text: await text(incoming) };
      requests.push(request);
      await answer(request, response);
    } catch (error) {
      sendJson(response, 500, { detail: String(error) });
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`),
    requests,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}

export function sendJson(
  response: ServerResponse,
  status: number,
  body: unknown,
  headers: Record<string, string> = {},
): void {
  const type = body === undefined ? {} : { "content-type": "application/json" };
  response.writeHead(status, { ...type, ...headers }).end(JSON.stringify(body));
}

/** Sends each event as fast as the client takes it, until either side is done. */
export async function sendEvents(
  response: ServerResponse,
  events: Iterable<unknown> | AsyncIterable<unknown>,
  headers: Record<string, string> = {},
): Promise<void> {
  const type = { "content-type": "text/event-stream; charset=utf-8", "cache-control": "no-cache" };
  response.writeHead(200, { ...type, ...headers }).flushHeaders();
  async function* framed(): AsyncGenerator<string> {
    for await (const event of events) yield `data: ${JSON.stringify(event)}\n\n`;
  }
  await pipeline(framed, response).catch(() => {}); // The client may leave first.
}
