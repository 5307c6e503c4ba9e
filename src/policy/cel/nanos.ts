// CEL's times are exact to the nanosecond. The evaluator's are Dates, and round to the millisecond.
import { Duration } from "@marcbachmann/cel-js/evaluator";
import { Timestamp, Unevaluable } from "./values.ts";

const MS = 1_000_000n;
const SECOND = 1_000_000_000n;
const EARLIEST = BigInt(Date.parse("0001-01-01T00:00:00Z")) * MS;
const TOO_LATE = BigInt(Date.parse("+010000-01-01T00:00:00Z")) * MS;

const remainders = new WeakMap<Date, bigint>();

export type Time = Date | Duration;

export function isTime(value: unknown): value is Time {
  return value instanceof Timestamp || value instanceof Duration;
}

export function nanosOf(time: Time): bigint {
  return time instanceof Timestamp
    ? BigInt(time.getTime()) * MS + (remainders.get(time) ?? 0n)
    : time.seconds * SECOND + BigInt(time.nanos);
}

export function timestampAt(nanos: bigint): Date {
  if (nanos < EARLIEST || nanos >= TOO_LATE) {
    throw new Unevaluable("a timestamp is outside the years 1 to 9999");
  }
  const remainder = (nanos - EARLIEST) % MS;
  const time = new Timestamp(Number((nanos - remainder) / MS));
  if (remainder > 0n) remainders.set(time, remainder);
  return time;
}

/** Undefined for what CEL does not define, such as the sum of two timestamps. */
export function addTimes(operator: "+" | "-", left: Time, right: Time): Time | undefined {
  const sign = operator === "+" ? 1n : -1n;
  const nanos = nanosOf(left) + sign * nanosOf(right);
  const timestamps = BigInt(left instanceof Timestamp) + sign * BigInt(right instanceof Timestamp);
  if (timestamps === 1n) return timestampAt(nanos);
  if (timestamps !== 0n) return undefined;
  if (BigInt.asIntN(64, nanos) !== nanos) throw new Unevaluable("a duration is over 292 years");
  return new Duration(nanos / SECOND, Number(nanos % SECOND));
}
