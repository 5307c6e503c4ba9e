import { context, metrics, SpanStatusCode, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-base";
import { allow, policy } from "toolwarden";
import { testGate } from "toolwarden/testing";
import { afterEach, expect, test } from "vitest";
import { start } from "../support/process.ts";

const PRIVATE = "private-memo";
const rules = policy({
  version: 1,
  rules: [
    { id: "payments", allow: "pay" },
    { id: "large", ask: "pay", when: "args.amount == 2" },
    { id: "huge", deny: "pay", when: "args.amount == 3" },
  ],
  limits: [{ id: "daily", tools: "pay", sum: "args.amount", max: 4, window: "24h" }],
});
const flaky = {
  name: "flaky",
  check: ({ args }) => (args.amount === 0 ? Promise.reject(new Error(args.memo)) : allow()),
};

class Reader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

function setUp() {
  const gate = testGate([flaky, rules], { identify: () => ({ principal: { id: "teller-1" } }) });
  const pay = gate.wrap(() => "paid", { tool: "pay" });
  return { gate, pay: (amount) => pay({ amount, memo: PRIVATE }).catch((error) => error.code) };
}

function register(processor) {
  const [exporter, reader] = [new InMemorySpanExporter(), new Reader()];
  const spanProcessors = [processor ?? new SimpleSpanProcessor(exporter)];
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors }));
  context.setGlobalContextManager(new AsyncLocalStorageContextManager());
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  return { exporter, reader };
}

afterEach(() => {
  for (const api of [trace, context, metrics]) api.disable();
});

test("each decision is a span inside its tool's, even if the SDK comes after the gate", async () => {
  const { gate, pay } = setUp();
  await pay(1);
  expect(gate.decisions[0].receipt).not.toHaveProperty("trace");

  const { exporter, reader } = register();
  const tools = await Promise.all(
    [1, 2, 3, 4, 0].map((amount) =>
      trace
        .getTracer("test")
        .startActiveSpan("tool", (span) => pay(amount).then(() => span.spanContext())),
    ),
  );
  await gate.preview({ tool: "pay", args: { amount: 1 } });
  const spans = exporter.getFinishedSpans();
  expect(spans).toHaveLength(5);
  const seen = tools.map(({ spanId, traceId }) => {
    const { attributes, status } = spans.find((span) => span.parentSpanContext?.spanId === spanId);
    const { receipt } = gate.decisions.find((decision) => decision.receipt.trace === traceId);
    expect(attributes).toMatchObject({
      "gen_ai.tool.name": "pay",
      "toolwarden.receipt.id": receipt.id,
    });
    expect(attributes["toolwarden.approval.id"]).toBe(receipt.approval);
    return [
      ...["effect", "rules", "guard"].map((key) => attributes[`toolwarden.${key}`]),
      status.code,
    ];
  });
  expect(seen).toEqual([
    ["allow", ["payments"], undefined, SpanStatusCode.UNSET],
    ["ask", ["large", "payments"], undefined, SpanStatusCode.UNSET],
    ["deny", ["huge"], "policy", SpanStatusCode.UNSET],
    ["deny", ["daily"], "limits", SpanStatusCode.UNSET],
    ["error", [], "flaky", SpanStatusCode.ERROR],
  ]);

  const [counter, histogram] = (await reader.collect()).resourceMetrics.scopeMetrics[0].metrics;
  const byEffect = ({ dataPoints }) =>
    Object.fromEntries(
      dataPoints.map(({ attributes, value }) => [
        attributes["toolwarden.effect"],
        value.count ?? value,
      ]),
    );
  expect([counter, histogram].map(({ descriptor }) => descriptor.name)).toEqual([
    "toolwarden.decisions",
    "toolwarden.decision.duration",
  ]);
  for (const metric of [counter, histogram])
    expect(byEffect(metric)).toEqual({ allow: 1, ask: 1, deny: 2, error: 1 });
  const exported = spans.map(({ name, attributes, events, status }) => [
    name,
    attributes,
    events,
    status,
  ]);
  expect(JSON.stringify([exported, counter, histogram])).not.toContain(PRIVATE);
});

test.each(["onStart", "onEnd"])("an SDK that throws in %s changes no decision", async (hook) => {
  register({ onStart() {}, onEnd() {}, [hook]: () => JSON.parse("{") });
  const { pay } = setUp();
  expect([await pay(1), await pay(3)]).toEqual(["paid", "TOOL_DENIED"]);
});

test("the telemetry example ties its receipt to its trace", async () => {
  const { status, stdout } = await start("examples/telemetry/main.ts").done;
  expect(status).toBe(0);
  const [, receipt, traceId] = /Receipt (\S+) is in trace (\w{32})/.exec(stdout);
  expect(stdout).toContain(`'toolwarden.receipt.id': '${receipt}'`);
  expect(stdout).toContain(`traceId: '${traceId}'`);
});
