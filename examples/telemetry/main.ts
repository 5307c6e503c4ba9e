// Each decision is a span inside the tool's own. Run it with `npx tsx examples/telemetry/main.ts`.
import { context, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import {
  BasicTracerProvider,
  ConsoleSpanExporter,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-base";
import { guard, policy } from "toolwarden";

const spanProcessors = [new SimpleSpanProcessor(new ConsoleSpanExporter())];
trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors }));
context.setGlobalContextManager(new AsyncLocalStorageContextManager());

const rules = [{ id: "small-payments", allow: "pay", when: "args.amount <= 100" }];
const gate = guard([policy({ version: 1, rules })], {
  onDecision: ({ receipt }) => console.log(`Receipt ${receipt.id} is in trace ${receipt.trace}`),
});
const pay = gate.wrap(({ amount }: { amount: number }) => `Paid ${amount}`, { tool: "pay" });

await trace.getTracer("my-agent").startActiveSpan("execute_tool pay", async (span) => {
  console.log(await pay({ amount: 40 }));
  span.end();
});
