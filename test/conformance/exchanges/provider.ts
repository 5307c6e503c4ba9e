import assert from "node:assert/strict";
import { register } from "../../support/provider/identity.ts";
import { STOCK_RATES, startProvider, type TestProvider } from "../../support/provider/index.ts";
import { Cast } from "./cast.ts";
import { providerMessageChecks } from "./provider-messages.ts";
import { type Check, check, type Exchange, textOf } from "./recording.ts";

const SERVED =
  /^(manifest|register|status|list|describe|execute|escalate)\.|^route\.(unknown|wrong)|^limit\.identity/;
// The test provider approves by device code only.
const UNSERVED = /ciba/;

// Values that differ on every run. Only their types are compared.
const VOLATILE =
  /^(request_id|etag|created_at|activated_at|expires_in|user_code|verification_uri_complete)$/;

interface Stage {
  provider: TestProvider;
  cast: Cast;
  clock: { ms: number };
}

/** Sends the recorded requests, in order, to the test provider, which must answer as recorded. */
export async function providerChecks(exchanges: Exchange[]): Promise<Check[]> {
  const recorded = (name: string) => exchanges.find((it) => it.name === name)?.response.body;
  const descriptions = [recorded("describe.ok"), recorded("describe.urn")];
  const capabilities = recorded("list.anonymous").capabilities.map(
    (listed: { name: string }) => descriptions.find(({ name }) => name === listed.name) ?? listed,
  );
  const checks: Check[] = [];
  for (const gateway of ["relaxed", "prefixed", "stock"]) {
    const clock = { ms: 0 };
    const provider = await startProvider({
      capabilities,
      now: () => clock.ms,
      prefix: gateway === "prefixed" ? "v1/" : "",
      identityRates: gateway === "stock" ? STOCK_RATES : {},
    });
    const stage = { provider, clock, cast: new Cast() };
    stage.cast.play(new URL(recorded("manifest.ok").endpoints.asap).origin, provider.url.origin);
    for (const exchange of exchanges) {
      const { name } = exchange;
      if (exchange.gateway !== gateway || !SERVED.test(name) || UNSERVED.test(name)) continue;
      checks.push(await check(`test provider: ${name}`, () => replay(stage, exchange)));
    }
    await provider.close();
  }
  return [...checks, ...(await providerMessageChecks(exchanges))];
}

async function replay(stage: Stage, exchange: Exchange): Promise<void> {
  const { cast, clock } = stage;
  const { response } = exchange;
  const token = tokenOf(exchange);
  clock.ms = exchange.at * 1000;
  if (token) await cast.meet(token);
  await setUp(stage, exchange);

  const reply = await send(stage, exchange);
  const text = await reply.text();
  const body = text === "" ? undefined : JSON.parse(text);
  if (exchange.name.startsWith("register.") && reply.ok && !cast.has(response.body.agent_id)) {
    cast.play(response.body.agent_id, body.agent_id, cast.keyOf(token?.claims.agent_public_key?.x));
  }
  const { etag } = response.headers;
  if (etag && reply.ok)
    cast.play(etag.slice(1, -1), String(reply.headers.get("etag")).slice(1, -1));

  const names = Object.keys(response.headers);
  const headers = Object.fromEntries(names.map((name) => [name, reply.headers.get(name)]));
  assert.deepEqual(
    steady({ status: reply.status, headers, body }),
    steady(cast.translate({ ...response, bodyText: undefined })),
  );
}

async function send({ provider, cast }: Stage, exchange: Exchange): Promise<Response> {
  const { method, path, headers } = cast.translate(exchange.request);
  const token = tokenOf(exchange);
  const signed = token && (await cast.sign(token, exchange.name === "execute.wrong_key"));
  return fetch(new URL(path, provider.url), {
    method,
    headers: { ...(headers as object), ...(signed && { authorization: `Bearer ${signed}` }) },
    body: textOf(exchange.request),
    redirect: "manual",
  });
}

/** What the operator, and the calls that the recording leaves out, did before an exchange. */
async function setUp(stage: Stage, exchange: Exchange): Promise<void> {
  const { provider, cast, clock } = stage;
  const { operator } = provider;
  const claims = tokenOf(exchange)?.claims;
  const host = cast.keyOf(claims?.iss);
  const thumbprint = host?.thumbprint ?? "";

  async function agent(): Promise<string> {
    const id = String(claims?.sub ?? exchange.response.body.agent_id);
    if (host && !cast.has(id)) {
      const { agentId, key } = await register(provider.url, host, ["echo"], () => clock.ms);
      cast.play(id, agentId, key);
    }
    return cast.translate(id);
  }

  async function fillSecond(): Promise<void> {
    for (let sent = 0; sent < 5; sent++) assert.ok((await send(stage, exchange)).ok);
  }

  const steps: Record<string, () => unknown> = {
    "register.active": () =>
      operator.activateHost(thumbprint, ["echo", "transfer", "ping", "ghost"]),
    "execute.agent_pending": async () => operator.approve(await agent()),
    "escalate.pending": agent,
    "execute.approved_not_polled": async () => operator.approve(await agent()),
    "status.registration_denied": async () => operator.deny(await agent(), "not allowed"),
    "status.registration_expired": async () => operator.expireApproval(await agent()),
    "execute.grant_expired": async () => operator.expireGrant(await agent(), "ping"),
    "execute.agent_expired": async () => operator.expireAgent(await agent(), "max"),
    "execute.agent_past_absolute_lifetime": async () =>
      operator.expireAgent(await agent(), "absolute"),
    "execute.agent_revoked": async () => operator.revokeAgent(await agent()),
    "status.host_revoked": () => operator.revokeHost(thumbprint),
    "limit.identity_per_second": fillSecond,
    // Five more seconds' worth, after the five requests of the exchange above.
    "limit.identity_per_minute": async () => {
      for (let ago = 5; ago > 0; ago--) {
        clock.ms = (exchange.at - ago) * 1000;
        await fillSecond();
      }
      clock.ms = exchange.at * 1000;
    },
  };
  await steps[exchange.name]?.();
}

function tokenOf({ request: { headers } }: Exchange) {
  return typeof headers.authorization === "object" ? headers.authorization.jwt : undefined;
}

function steady(answer: object): unknown {
  return JSON.parse(JSON.stringify(answer), (key, value) => {
    if (VOLATILE.test(key) && value !== null) return typeof value;
    // The rest of this message is the JSON parser's own.
    return key === "detail" && /^Invalid JSON:/.test(value) ? "Invalid JSON" : value;
  });
}
