// The SDK hands on an MCP result's content without its `isError`. So we watch the servers, and
// know the content of a failed call when a tool returns it.
import { AsyncLocalStorage } from "node:async_hooks";
import { MCPServerSSE, MCPServerStdio, MCPServerStreamableHttp } from "@openai/agents";

type Method = (this: Holder, ...args: unknown[]) => Promise<unknown>;

/** A server, what it delegates to, or that one's MCP client. */
interface Holder {
  underlying?: Holder;
  session?: Holder;
  callTool?: Method;
  callToolResult?: Method;
  callToolWithClient?: Method;
}

const failed = new WeakSet<object>();
const taps = new WeakSet<Method>();
const calling = new AsyncLocalStorage<{ isError?: boolean }>();

export function isMcpFailure(result: unknown): boolean {
  return failed.has(result as object);
}

/** The SDK's own classes are watched too, since their tools can be passed as plain `tools`. */
export function watchServers(servers: readonly object[]): void {
  const classes = [MCPServerStdio, MCPServerStreamableHttp, MCPServerSSE];
  for (const server of [...classes.map(({ prototype }) => prototype), ...servers]) {
    tap(server as Holder, "callTool", watchServer);
    tap(server as Holder, "callToolResult", watchServer);
  }
}

function tap(
  holder: Holder | undefined,
  name: "callTool" | "callToolResult" | "callToolWithClient",
  around: (run: () => Promise<unknown>, self: Holder, first: unknown) => Promise<unknown>,
): void {
  const method = holder?.[name];
  if (!holder || !method || taps.has(method)) return;
  holder[name] = function (...args) {
    return around(() => method.apply(this, args), this, args[0]);
  };
  taps.add(holder[name]);
}

async function watchServer(run: () => Promise<unknown>, { underlying }: Holder): Promise<unknown> {
  // On older SDKs only the MCP client sees the flag, and a call may reconnect with a new client.
  if (underlying && !underlying.callToolResult) {
    tap(underlying.session, "callTool", watchClient);
    tap(underlying, "callToolWithClient", (inner, _self, client) => {
      tap(client as Holder, "callTool", watchClient);
      return inner();
    });
  }
  const seen: { isError?: boolean } = {};
  const result = await calling.run(seen, run);
  const content = Array.isArray(result) ? result : (result as { content?: unknown })?.content;
  if (Array.isArray(content) && [seen, result, content].some(saysError)) {
    // A tool returns the one part, or else the list.
    for (const each of [content, content[0]]) if (Object(each) === each) failed.add(each);
  }
  return result;
}

async function watchClient(run: () => Promise<unknown>): Promise<unknown> {
  const result = await run();
  const seen = calling.getStore();
  if (seen) seen.isError = saysError(result);
  return result;
}

function saysError(value: unknown): boolean {
  return (value as { isError?: unknown } | undefined)?.isError === true;
}
