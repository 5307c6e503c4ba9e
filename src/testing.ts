// A real gate for unit tests: the SQLite store in memory, a throwaway key, and a clock that stands still.
import type { Decision } from "./gate/decision.ts";
import type { Gate } from "./gate/gate.ts";
import type { Guard } from "./gate/guard.ts";
import { assertOption, type GateOptions } from "./gate/options.ts";
import { pages } from "./gate/store.ts";
import { A_DURATION, parseDuration } from "./gate/time.ts";
import { guard } from "./guard.ts";
import { createSigner, generateKeyPair } from "./log/keys.ts";
import type { Receipt } from "./log/receipt.ts";
import { sqliteStore } from "./stores/sqlite.ts";

/** A `Date`, ISO 8601 text or epoch milliseconds. */
export type Time = Date | string | number;

export interface TestGateOptions<Context = unknown>
  extends Omit<GateOptions<Context>, "store" | "signer" | "clock"> {
  /** Where the clock starts. The present by default. */
  now?: Time;
}

/** Conditions, expiry, windows and receipts all follow it. Timeouts run on real time. */
export interface TestClock {
  now(): Date;
  /** By a duration such as "90m", or by milliseconds. */
  advance(by: string | number): void;
  set(time: Time): void;
}

export interface TestGate<Context = unknown> extends Gate<Context> {
  readonly clock: TestClock;
  /** Every decision so far, oldest first. */
  readonly decisions: readonly Decision[];
  /** The whole log, with votes and outcomes. */
  receipts(): Promise<Receipt[]>;
}

/** Like `guard`, with a store and a signer of its own in place of any that the options hold. */
export function testGate<Context = unknown>(
  guards: readonly Guard[],
  { now = Date.now(), onDecision, ...options }: TestGateOptions<Context> = {},
): TestGate<Context> {
  assertOption("onDecision", onDecision);
  let time = millisecondsOf(now);
  const clock = (): number => time;
  const decisions: Decision[] = [];
  const store = sqliteStore(":memory:", { clock });
  const gate = guard(guards, {
    ...options,
    store,
    signer: createSigner(generateKeyPair("toolwarden.test").privateKey),
    clock,
    onDecision(decision) {
      decisions.push(decision);
      return onDecision?.(decision);
    },
  });

  return Object.assign(gate, {
    decisions,
    clock: {
      now: () => new Date(time),
      advance(by: string | number) {
        const ms = typeof by === "number" ? by : parseDuration(by);
        if (ms === undefined || !(ms >= 0))
          throw new TypeError(`advance() takes milliseconds or ${A_DURATION}`);
        time = millisecondsOf(time + ms);
      },
      set(to: Time) {
        time = millisecondsOf(to);
      },
    },
    async receipts() {
      await gate.flush();
      const receipts: Receipt[] = [];
      for await (const page of pages(store))
        receipts.push(...page.map(({ receipt }) => JSON.parse(receipt)));
      return receipts;
    },
  });
}

function millisecondsOf(time: Time): number {
  const ms = new Date(time).getTime();
  if (ms > 0) return ms;
  throw new TypeError('The time must be a date after 1970, such as "2030-01-01T09:00:00Z"');
}
