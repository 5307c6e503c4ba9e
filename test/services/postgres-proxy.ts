import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

/**
 * A loopback proxy before a test's own server. `onRequest(bytes, link)` sees what a client sends,
 * and may return less to pass on. `link.isMute` drops replies, and `link.isDeaf` later requests.
 */
export async function proxyTo(target) {
  const url = new URL(target);
  const port = Number(url.port);
  const links = [];
  const proxy = { links, onRequest: undefined };
  const server = createServer({ allowHalfOpen: true }, (client) => {
    const upstream = connect(port, "127.0.0.1");
    const link = { client, upstream, isMute: false, isDeaf: false, isClosedByClient: false };
    links.push(link);
    for (const socket of [client, upstream]) socket.setNoDelay().on("error", () => {});
    client.on("data", (bytes) => {
      if (!link.isDeaf) upstream.write(proxy.onRequest?.(bytes, link) ?? bytes);
    });
    client.on("end", () => {
      link.isClosedByClient = true;
      if (!link.isDeaf) upstream.end();
    });
    upstream.on("data", (bytes) => (link.isMute ? link.onReply?.() : client.write(bytes)));
    upstream.on("close", () => link.isMute || client.end());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const { client, upstream } of links) for (const end of [client, upstream]) end.destroy();
    server.close();
  });
  url.port = server.address().port;
  return Object.assign(proxy, { url: url.href });
}
