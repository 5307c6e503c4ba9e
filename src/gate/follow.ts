// Steps 5 and 6 for a tool that may answer with a stream, and has then not finished when it returns.
import type { Outcome } from "./guard.ts";
import type { OuterAdmission } from "./outer.ts";

/** How one framework reads what its tools return. */
export interface Reading {
  isStream(result: unknown): boolean;
  /** For a stream, `result` is what it returned and `last` what it yielded last. */
  outcomeOf(result: unknown, last?: { value: unknown }): Outcome;
}

type Source = AsyncIterable<unknown> | AsyncIterator<unknown>;
export type Followed = { result: unknown } | { stream: AsyncGenerator<unknown, unknown> };

/** The `outcomeOf` of an attempt whose admission will go to `follow`. */
export function unlessStream(reading: Reading): (result: unknown) => Outcome | undefined {
  return (result) => (reading.isStream(result) ? undefined : reading.outcomeOf(result));
}

/** Runs the tool and settles it. A stream, which the caller must start, settles as it ends. */
export async function follow(
  admission: OuterAdmission,
  reading: Reading,
  execute: () => unknown,
): Promise<Followed> {
  try {
    const result = await admission.enclose(execute);
    if (reading.isStream(result)) return { stream: relay(admission, reading, result as Source) };
    admission.settle(reading.outcomeOf(result));
    return { result };
  } catch (error) {
    admission.settle({ status: "failed", error });
    throw error;
  }
}

async function* relay(
  { call: { signal }, enclose, settle }: OuterAdmission,
  reading: Reading,
  source: Source,
): AsyncGenerator<unknown, unknown> {
  // It started and did not finish, so it keeps its charges and vouches for nothing.
  const drop = (): void => settle({ status: "failed", error: signal?.reason });
  let iterator: AsyncIterator<unknown> | undefined;
  try {
    iterator = Symbol.asyncIterator in source ? source[Symbol.asyncIterator]() : source;
    const next = iterator.next.bind(iterator);
    for (let last: unknown; ; ) {
      const { done, value } = await enclose(next);
      if (done) {
        settle(reading.outcomeOf(value, { value: last }));
        return value;
      }
      last = value;
      signal?.throwIfAborted();
      // A reader that is aborted here may never come back.
      signal?.addEventListener("abort", drop);
      yield value;
      signal?.removeEventListener("abort", drop);
      signal?.throwIfAborted();
    }
  } catch (error) {
    settle({ status: "failed", error });
    throw error;
  } finally {
    signal?.removeEventListener("abort", drop);
    drop();
    await iterator?.return?.();
  }
}
