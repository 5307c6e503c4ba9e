import { randomUUID } from "node:crypto";
import { z } from "zod";
import { type Answer, type Incoming, isObject, Refusal, refuse } from "./http.ts";
import type { Envelope, Route, State, TaskOutcome } from "./state.ts";

export const messageRoutes: Record<string, Route> = {
  asap: route(answerTask),
  "asap/stream": route(answerStream),
};

const VERSIONS = ["2.1", "2.2"];

const urn = z
  .string()
  .regex(/^urn:asap:agent:[a-z0-9-]+(?::[a-z0-9-]+)?$/)
  .max(256);
const ENVELOPE = z.strictObject({
  id: z.string().default(() => randomUUID()),
  asap_version: z.string(),
  timestamp: z.iso.datetime({ offset: true }).optional(),
  sender: urn,
  recipient: urn,
  payload_type: z.string(),
  payload: z.strictObject({
    conversation_id: z.string(),
    skill_id: z.string(),
    input: z.looseObject({}),
    parent_task_id: z.string().nullish(),
    config: z.looseObject({}).nullish(),
  }),
  correlation_id: z.string().nullish(),
  trace_id: z.string().nullish(),
  requires_ack: z.boolean().optional(),
  extensions: z.looseObject({}).nullish(),
});

class RpcRefusal extends Error {
  constructor(readonly error: { code: number; message: string; data?: object }) {
    super(error.message);
  }
}

/** Ends a message with a JSON-RPC error, which travels with HTTP 200. */
export function refuseRpc(code: number, message: string, data?: object): never {
  throw new RpcRefusal({ code, message, data });
}

function refuseAsap(rpcCode: number, name: string, message: string, more?: object): never {
  const code = `asap:${name}`;
  const data = { code, asap_taxonomy_code: code, rpc_code: rpcCode, message, recoverable: false };
  refuseRpc(rpcCode, message, { ...data, ...more });
}

type Handler = (state: State, envelope: Envelope, id: unknown) => Answer | Promise<Answer>;

/** One `task.request` to a call: batches and other payloads are not served. */
function route(handler: Handler): Route {
  async function answer(state: State, request: Incoming): Promise<Answer> {
    const size = Buffer.byteLength(request.text);
    const most = state.maxMessageBytes ?? 10 * 1024 * 1024;
    if (size > most) refuse(413, `Request size (${size} bytes) exceeds maximum (${most} bytes)`);
    const headers = { "asap-version": "2.2" };
    let id: unknown = null;
    try {
      headers["asap-version"] = versionOf(request);
      const call = JSON.parse(request.text);
      id = call.id;
      if (call.method !== "asap.send")
        refuseRpc(-32601, "Method not found", { method: call.method });
      const envelope = await admit(state, request, call.params?.envelope);
      return { ...(await handler(state, envelope, id)), headers };
    } catch (thrown) {
      if (thrown instanceof Refusal) throw thrown;
      const crash = {
        code: -32603,
        message: "Internal error",
        data: { error: "Internal server error" },
      };
      const error = thrown instanceof RpcRefusal ? thrown.error : crash;
      return { status: 200, headers, body: { jsonrpc: "2.0", error, id } };
    }
  }
  return { method: "POST", bucket: "message", answer };
}

function versionOf({ headers }: Incoming): string {
  const requested = String(headers["asap-version"] ?? "2.2");
  return (
    requested.split(/\s*,\s*/).find((version) => VERSIONS.includes(version)) ??
    refuseRpc(-32000, "ASAP protocol version incompatible", { requested, supported: VERSIONS })
  );
}

async function admit(state: State, request: Incoming, given: unknown): Promise<Envelope> {
  const owner = await ownerOf(state, request);
  if (!isObject(given))
    refuseRpc(-32602, "Invalid params", { error: "Missing 'envelope' in params" });
  const { data, error } = ENVELOPE.safeParse(given, { reportInput: true });
  if (error) {
    refuseRpc(-32602, "Invalid params", {
      error: "Invalid envelope structure",
      validation_errors: error.issues.map(({ code, path, message, input }) => ({
        type: code,
        loc: path,
        msg: message,
        input,
      })),
    });
  }
  const envelope = { timestamp: new Date(state.now()).toISOString(), ...data } as Envelope;
  if (owner !== undefined && owner !== envelope.sender) {
    const error = "Sender does not match authenticated identity";
    refuseRpc(-32602, "Invalid params", { error, status_code: 403 });
  }
  const age = state.now() - Date.parse(envelope.timestamp);
  if (age > 300_000 || age < -30_000) {
    const message = `Envelope timestamp is too ${age > 0 ? "old" : "far in the future"}`;
    refuseAsap(-32002, "protocol/invalid_timestamp", message, {
      recoverable: true,
      retry_after_ms: 5000,
      fallback_action: "resend_with_fresh_timestamp",
    });
  }
  const nonce = envelope.extensions?.nonce;
  if (state.nonces.has(nonce)) {
    refuseAsap(-32003, "protocol/invalid_nonce", `Duplicate nonce detected: ${nonce}`);
  }
  if (nonce !== undefined) state.nonces.add(nonce);
  if (envelope.payload_type !== "task.request") noHandler(envelope);
  return envelope;
}

async function ownerOf({ bearer }: State, { headers }: Incoming): Promise<string | undefined> {
  if (!bearer) return undefined;
  const token = /^Bearer (.+)$/.exec(String(headers.authorization))?.[1];
  const error = token ? "Invalid authentication token" : "Authentication required";
  return (
    (token && (await bearer(token))) ||
    refuseRpc(-32600, "Invalid request", { error, status_code: 401 })
  );
}

function noHandler({ payload_type }: Envelope): never {
  const message = `No handler registered for payload type: ${payload_type}`;
  refuseAsap(-32012, "transport/handler_not_found", message);
}

const echo = ({ input }: Envelope["payload"]): TaskOutcome => ({ result: { echoed: input } });

async function answerTask(state: State, request: Envelope, id: unknown): Promise<Answer> {
  state.messages.push(request);
  const { status = "completed", result = null } = await (state.task ?? echo)(
    request.payload,
    request,
  );
  const payload = {
    task_id: `task_${randomUUID()}`,
    status,
    result,
    final_state: null,
    metrics: null,
  };
  const envelope = answerTo(state, request, "task.response", payload);
  return { status: 200, body: { jsonrpc: "2.0", result: { envelope }, id } };
}

function answerStream(state: State, request: Envelope): Answer {
  const stream = state.stream ?? noHandler(request);
  state.messages.push(request);
  async function* events(): AsyncGenerator<object> {
    try {
      for await (const event of stream(request.payload)) {
        const payload = { chunk: "", progress: null, final: false, status: null, ...event };
        yield answerTo(state, request, "TaskStream", payload);
      }
    } catch {
      // The gateway ends the response cleanly when a handler crashes.
    }
  }
  return { status: 200, events: events() };
}

function answerTo(state: State, request: Envelope, payload_type: string, payload: object): object {
  return {
    id: randomUUID(),
    asap_version: request.asap_version,
    timestamp: new Date(state.now()).toISOString(),
    sender: state.id,
    recipient: request.sender,
    payload_type,
    payload,
    correlation_id: request.id,
    trace_id: null,
    requires_ack: false,
    extensions: null,
  };
}
