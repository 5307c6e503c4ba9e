import assert from "node:assert/strict";
import { STOCK_MESSAGE_RATES, startProvider } from "../../support/provider/index.ts";
import { isMessage, recordedEvents } from "./messages.ts";
import { type Check, check, type Exchange, textOf } from "./recording.ts";

// These show what one demo handler chose to raise or how it spelt a type, not what a gateway does.
const HANDLERS_OWN = /^(send\.handler_(?!crash)|stream\.dotted_type|manifest\.)/;

/** Sends the recorded messages to the test provider, which must answer to the same effect. */
export async function providerMessageChecks(exchanges: Exchange[]): Promise<Check[]> {
  const served = exchanges.filter((it) => isMessage(it) && !HANDLERS_OWN.test(it.name));
  const checks: Check[] = [];
  for (const gateway of ["relaxed", "bearer", "stock"]) {
    let current: Exchange;
    const provider = await startProvider({
      capabilities: [],
      now: () => current.at * 1000,
      task({ skill_id, input }) {
        if (skill_id === "raise") throw new Error("The handler crashed");
        if (skill_id === "fail") return { status: "failed", result: { error: "demo" } };
        return { result: { echoed: input } };
      },
      *stream({ input }) {
        yield* recordedEvents(current.response.bodyText).map(({ payload }) => payload);
        if (String(input.mode).startsWith("crash")) throw new Error("The handler crashed");
      },
      ...(gateway === "stock" && { messageRates: STOCK_MESSAGE_RATES }),
      ...(gateway === "bearer" && {
        bearer: (token) => (token === "demo-token" ? "urn:asap:agent:client" : undefined),
        maxMessageBytes: 2048,
      }),
    });
    for (const exchange of served.filter((it) => it.gateway === gateway)) {
      current = exchange;
      checks.push(
        await check(`test provider: ${exchange.name}`, () => replay(provider.url, exchange)),
      );
    }
    await provider.close();
  }
  return checks;
}

async function replay(origin: URL, { name, request, response }: Exchange): Promise<void> {
  const init = {
    method: "POST",
    headers: request.headers as Record<string, string>,
    body: textOf(request),
  };
  const send = () => fetch(new URL(request.path, origin), init);
  if (name === "limit.send_per_second") {
    for (let sent = 0; sent < 10; sent++) assert.ok((await send()).ok);
  }
  const reply = await send();
  assert.equal(reply.status, response.status);
  for (const [header, value] of Object.entries(response.headers)) {
    assert.equal(reply.headers.get(header), value);
  }
  const text = await reply.text();
  const [ours, recorded] = response.body
    ? [JSON.parse(text), response.body]
    : [recordedEvents(text), recordedEvents(response.bodyText)];
  assert.deepEqual(effectOf(ours), effectOf(recorded));
}

// Made anew for each answer, or worded by the gateway's own libraries.
const INCIDENTAL =
  /^(id|timestamp|task_id|correlation_id|trace_id|extensions|message|details|validation_errors)$/;

function effectOf(answer: unknown): unknown {
  return JSON.parse(JSON.stringify(answer), function (key, value) {
    const repeatsMessage = key === "error" && "rpc_code" in this;
    return INCIDENTAL.test(key) || repeatsMessage ? undefined : value;
  });
}
