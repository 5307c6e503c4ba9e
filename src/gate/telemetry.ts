// A span and two measurements for each decision. They hold ids and codes, never an argument or a reason.
import {
  type Attributes,
  type Counter,
  createNoopMeter,
  type Histogram,
  isSpanContextValid,
  type MeterProvider,
  metrics,
  type Span,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api";
import type { Draft } from "./decision.ts";

const SCOPE = "toolwarden";
/** In seconds. The SDK's own buckets start at 5, and a decision takes a thousandth. */
const BUCKETS = [1e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.1, 0.5, 2.5, 10];

interface Instruments {
  decisions: Counter;
  duration: Histogram;
}

/** Call it when the decision is made. `receipt` is the id that was reported. */
export type Finish = (receipt: string) => void;

let current: { provider?: MeterProvider; instruments?: Instruments } = {};

/** Nothing if no SDK listens. A faulty one must not decide a call, so its errors are dropped. */
export function observe(draft: Draft): Finish | undefined {
  try {
    const span = trace.getTracer(SCOPE).startSpan("toolwarden.decision");
    if (isSpanContextValid(span.spanContext())) draft.trace = span.spanContext().traceId;
    const instruments = instrumentsNow();
    if (!instruments && !span.isRecording()) return undefined;
    const start = performance.now();
    return (receipt) => {
      try {
        const attributes = attributesOf(draft);
        instruments?.decisions.add(1, attributes);
        instruments?.duration.record((performance.now() - start) / 1000, attributes);
        end(span.setAttributes(attributes), draft, receipt);
      } catch {
        // As above.
      }
    };
  } catch {
    return undefined;
  }
}

/** The metrics API has no stand-in for a provider that is registered later. */
function instrumentsNow(): Instruments | undefined {
  const provider = metrics.getMeterProvider();
  if (provider === current.provider) return current.instruments;
  const meter = provider.getMeter(SCOPE);
  current = { provider };
  if (meter === createNoopMeter()) return undefined;
  current.instruments = {
    decisions: meter.createCounter("toolwarden.decisions", {
      description: "Decisions, by tool and effect",
      unit: "{decision}",
    }),
    duration: meter.createHistogram("toolwarden.decision.duration", {
      description: "How long a call waited for its decision, receipt and report",
      unit: "s",
      advice: { explicitBucketBoundaries: BUCKETS },
    }),
  };
  return current.instruments;
}

function attributesOf({ call, effect, error }: Draft): Attributes {
  const attributes = { "gen_ai.tool.name": call.tool, "toolwarden.effect": effect };
  return error ? { ...attributes, "error.type": error.failure } : attributes;
}

function end(
  span: Span,
  { answers, clearance, error, denial, asking }: Draft,
  receipt: string,
): void {
  const refusal = error ? undefined : clearance?.refusal;
  const deciding = refusal ?? denial;
  const denier = denial && answers.find(({ verdict }) => verdict === denial)?.guard;
  const enforced = answers.filter(({ guard }) => guard.enforces !== false);
  span.setAttributes({
    "toolwarden.receipt.id": receipt,
    "toolwarden.rules": deciding
      ? (deciding.rules ?? [])
      : enforced.flatMap(({ verdict }) => verdict.rules ?? []),
    "toolwarden.guard": refusal?.guard ?? (denier ?? asking)?.name,
    "toolwarden.approval.id": error ? undefined : clearance?.approval?.id,
  });
  if (error) span.setStatus({ code: SpanStatusCode.ERROR });
  span.end();
}
