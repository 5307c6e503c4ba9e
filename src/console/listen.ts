import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import type { Console } from "./app.ts";

export interface Listening {
  /** Such as "http://127.0.0.1:4780". */
  url: string;
  /** Gives answers that are under way a moment to finish. */
  close(): Promise<void>;
}

const GRACE_MS = 2000;

/** Serves a console over plain HTTP, on a free loopback port unless told otherwise. */
export async function listen(
  { fetch }: Pick<Console, "fetch">,
  { port = 0, host = "127.0.0.1" }: { port?: number; host?: string } = {},
): Promise<Listening> {
  // The host's own Request and Response stay as they are.
  const server = createServer(getRequestListener(fetch, { overrideGlobalObjects: false }));
  await once(server.listen(port, host), "listening");
  const name = host.includes(":") ? `[${host}]` : host;
  return {
    url: `http://${name}:${(server.address() as AddressInfo).port}`,
    async close() {
      const timer = setTimeout(() => server.closeAllConnections(), GRACE_MS);
      await new Promise((resolve) => server.close(resolve));
      clearTimeout(timer);
    },
  };
}
