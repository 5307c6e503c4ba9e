import assert from "node:assert/strict";
import { describeCapability, executeCapability, listCapabilities } from "toolwarden/asap";
import { listen } from "../../support/loopback.ts";
import { assertSameMessage, callMessage, isMessage, streamFailure } from "./messages.ts";
import { type Check, check, type Exchange, textOf } from "./recording.ts";

const TOKEN = "header.claims.signature";

// Requests that our client refuses to make.
const UNSENDABLE =
  /^(describe\.no_name|execute\.(arguments_(omitted|null)|invalid_json|bad_body))$/;

// Where our client cannot make the request, the reply is replayed to an execute.
const isRpcFailure = ({ name, response }: Exchange): boolean =>
  name.startsWith("send.") && (response.body?.error !== undefined || response.status >= 400);

/** Serves each recorded reply to our client, and checks what it sent and what it made of it. */
export async function clientChecks(exchanges: Exchange[]): Promise<Check[]> {
  const checks: Check[] = [];
  for (const exchange of exchanges) {
    const { name, request, response } = exchange;
    const own =
      request.path.includes("/asap/capability/") &&
      !name.startsWith("route.") &&
      !UNSENDABLE.test(name);
    if (own || isMessage(exchange) || isRpcFailure(exchange) || response.status === 307) {
      checks.push(await check(`client: ${name}`, () => replay(exchange, own)));
    }
  }
  return checks;
}

async function replay(exchange: Exchange, own: boolean): Promise<void> {
  const { request, response } = exchange;
  const server = await listen((_, reply) => {
    // The recorded target is not a server of ours. A followed redirect shows as a second request.
    const location = response.headers.location && { location: server.url.href };
    reply.writeHead(response.status, { ...response.headers, ...location }).end(textOf(response));
  });
  try {
    const message = isMessage(exchange);
    const other = () =>
      own ? call(exchange, server.url) : executeCapability(server.url, "echo", {});
    const outcome = message ? callMessage(exchange, server.url) : other();
    const refused = response.status !== 200 || response.body?.error;
    const failure = refused ? expectedError(exchange) : streamFailure(exchange);
    if (failure) {
      await assert.rejects(outcome, failure);
    } else {
      const value = await outcome;
      assert.deepEqual(
        value && JSON.parse(JSON.stringify(value)),
        response.body?.result ?? response.body,
      );
    }
    const [sent, ...repeats] = server.requests;
    assert.ok(sent && repeats.length === 0, "One request is made");
    if (message) assertSameMessage(sent, exchange);
    if (!own) return;
    assert.deepEqual(
      [sent.method, sent.url, sent.headers.authorization, sent.text && JSON.parse(sent.text)],
      [
        request.method,
        request.path,
        request.headers.authorization && `Bearer ${TOKEN}`,
        request.body ?? "",
      ],
    );
  } finally {
    await server.close();
  }
}

function call({ request }: Exchange, origin: URL): Promise<unknown> {
  const { pathname, searchParams } = new URL(request.path, origin);
  const [prefix = "", route] = pathname.split("/asap/capability/");
  const provider = new URL(prefix, origin);
  const options = {
    agentJwt: request.headers.authorization ? TOKEN : undefined,
    maxRetryWaitMs: 0,
  };
  if (route === "execute") {
    return executeCapability(provider, request.body.capability, request.body.arguments, options);
  }
  const { name = "", query, limit, cursor } = Object.fromEntries(searchParams);
  if (route === "describe") return describeCapability(provider, name, options);
  const number = (text?: string) => (text === undefined ? undefined : Number(text));
  return listCapabilities(provider, {
    ...options,
    query,
    limit: number(limit),
    cursor: number(cursor),
  });
}

function expectedError({ response: { status, headers, body } }: Exchange): object {
  if (status === 307) return { name: "FatalError", code: "REDIRECT_REFUSED", status };
  if (status === 429) {
    const retryAfterMs = Number(headers["retry-after"]) * 1000;
    return { name: "RecoverableError", code: "RATE_LIMITED", status, retryAfterMs };
  }
  if (body.violations) {
    return { name: "RecoverableError", code: "CONSTRAINT_VIOLATED", violations: body.violations };
  }
  if (body.error?.code === "capability_not_granted") {
    const requiredCapability = body.error.data.required_capability;
    return { name: "CapabilityNotGrantedError", requiredCapability };
  }
  if (body.error) {
    const data = body.error.data ?? body;
    return {
      name: data.recoverable ? "RemoteRecoverableRPCError" : "RemoteFatalRPCError",
      code: data.code ?? "asap:rpc/remote_error",
      jsonRpcCode: body.error.code ?? body.rpc_code,
      retryAfterMs: data.retry_after_ms,
      fallbackAction: data.fallback_action,
      status,
    };
  }
  const code = { 401: "UNAUTHENTICATED", 403: "FORBIDDEN", 404: "NOT_FOUND" }[status];
  const details = { detail: body.detail, requestId: body.request_id };
  return {
    name: "FatalError",
    code: code ?? "BAD_REQUEST",
    status,
    ...(typeof body.detail === "string" && { details }),
  };
}
