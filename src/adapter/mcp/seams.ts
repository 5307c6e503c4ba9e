// The parts of @modelcontextprotocol/sdk that guardServer relies on. Not all of them are public.
import { AsyncLocalStorage } from "node:async_hooks";
import { GuardError } from "../../gate/errors.ts";
import { isRecord } from "../../log/json.ts";

export interface Request {
  method: string;
  params?: Record<string, unknown>;
}

export interface Extra {
  signal: AbortSignal;
  sessionId?: string;
  /** There for a request that came over HTTP. */
  requestInfo?: unknown;
}

export type Handler = (request: Request, extra: Extra) => Promise<unknown>;

export interface LowServer {
  _requestHandlers: Map<string, Handler>;
  _onrequest: unknown;
  fallbackRequestHandler?: Handler;
  transport?: object;
}

export interface RegisteredTool {
  enabled: boolean;
  inputSchema?: object;
}

export interface HighServer {
  server: LowServer;
  _registeredTools: Record<string, RegisteredTool>;
  validateToolInput(tool: RegisteredTool, args: unknown, name: string): Promise<unknown>;
}

export function seamsOf(server: unknown): { low: LowServer; high?: HighServer } {
  if (!isRecord(server) || typeof server.connect !== "function") {
    throw new TypeError("guardServer takes an McpServer or a Server as its first argument");
  }
  const high = "registerTool" in server ? (server as unknown as HighServer) : undefined;
  const low = high ? high.server : (server as unknown as LowServer);
  if (!(low?._requestHandlers instanceof Map) || !isLookedUp(low)) {
    throw missingSeam("its request handlers cannot be found");
  }
  if (high && (!isRecord(high._registeredTools) || typeof high.validateToolInput !== "function")) {
    throw missingSeam("its tools and their parser cannot be found");
  }
  return { low, high };
}

/** Has a stand-in dispatch a call, to see that it goes to the handler that the map gives. */
function isLookedUp(low: LowServer): boolean {
  let isAsked = false;
  const get = (method: string): never => {
    isAsked = method === "tools/call";
    throw new Error("The dispatch stops here");
  };
  try {
    const standIn = Object.create(low, { _requestHandlers: { value: { get } } });
    standIn._onrequest({ jsonrpc: "2.0", id: 0, method: "tools/call" });
  } catch {
    // Thrown above, or by a server with no such method.
  }
  return isAsked;
}

function missingSeam(what: string): GuardError {
  return new GuardError(
    "guard",
    `guardServer cannot work with this @modelcontextprotocol/sdk: ${what}. Use a version that toolwarden supports`,
  );
}

/** Puts `front` before whichever handler takes `tools/call`, now or later. */
export function intercept(
  low: LowServer,
  front: (request: Request, extra: Extra, handler: Handler) => Promise<unknown>,
): void {
  const handlers = low._requestHandlers;
  const get = handlers.get.bind(handlers);
  handlers.get = (method) => {
    if (method !== "tools/call") return get(method);
    const handler = get(method) ?? low.fallbackRequestHandler;
    return handler && ((request, extra) => front(request, extra, handler));
  };
}

/** An McpServer's own reading of a call. */
export interface Parsed {
  readonly tool: RegisteredTool;
  readonly zod: object | undefined;
  readonly args: unknown;
}

export interface Parser {
  /** Rejects, in the SDK's words, if the arguments miss the schema. Undefined for no such tool. */
  parse(name: string, args: unknown): Promise<Parsed | undefined>;
  /** A second parse could give other values, so within `run` the server gets these. */
  pin<T>(parsed: Parsed | undefined, run: () => T): T;
}

export function takeParser(high: HighServer): Parser {
  const pinned = new AsyncLocalStorage<Parsed | undefined>();
  const validate = high.validateToolInput.bind(high);
  high.validateToolInput = async (tool) => {
    const parsed = pinned.getStore();
    if (parsed?.tool === tool && parsed.zod === tool.inputSchema) return parsed.args;
    throw new GuardError("changed", "The tool changed while the gate was deciding. Call it again");
  };
  return {
    async parse(name, args) {
      const tool = high._registeredTools[name];
      if (!tool?.enabled) return undefined;
      return { tool, zod: tool.inputSchema, args: await validate(tool, args, name) };
    },
    pin: (parsed, run) => pinned.run(parsed, run),
  };
}
