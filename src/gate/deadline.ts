import { GuardError } from "./errors.ts";

/**
 * Bounds a series of waits by one timeout and an abort signal. It sets no timer until something is
 * really asynchronous, so a synchronous chain pays nothing for it.
 */
export class Deadline {
  #end: number;
  #pauses?: Set<object>;
  #left = 0;
  #isReleased = false;
  #timer?: NodeJS.Timeout;
  #unlisten?: () => void;
  #interrupt?: () => void;

  constructor(
    private readonly ms: number,
    readonly signal?: AbortSignal,
  ) {
    this.#end = performance.now() + ms;
  }

  /** One wait at a time. `what` names the work in the error. */
  within<T>(work: T | PromiseLike<T>, what: string): T | Promise<T> {
    if (!isThenable(work)) return work;
    return new Promise((resolve, reject) => {
      work.then(resolve, reject);
      this.#interrupt = () => reject(this.#error(what));
      if (this.#isOver()) return this.#interrupt();
      this.#arm();
      if (this.signal) this.#unlisten ??= onAbort(this.signal, () => this.#interrupt?.());
    });
  }

  /** Stops the clock until the work is done. The signal still interrupts the wait around it. */
  async pausedFor<T>(work: PromiseLike<T>): Promise<T> {
    if (!this.#pauses) {
      this.#pauses = new Set();
      this.#left = this.#end - performance.now();
      this.#end = Number.POSITIVE_INFINITY;
      clearTimeout(this.#timer);
      this.#timer = undefined;
    }
    const pause = {};
    this.#pauses.add(pause);
    try {
      return await work;
    } finally {
      if (this.#pauses?.delete(pause) && this.#pauses.size === 0) this.resume();
    }
  }

  /** Starts the clock again, even if nobody waited for the work that stopped it. */
  resume(): void {
    if (!this.#pauses) return;
    this.#pauses = undefined;
    this.#end = performance.now() + this.#left;
    this.#arm();
  }

  /** Throws if time ran out or the signal fired, as can happen while synchronous code runs. */
  assertOpen(what: string): void {
    if (this.#isOver()) throw this.#error(what);
  }

  release(): void {
    this.#isReleased = true;
    clearTimeout(this.#timer);
    this.#unlisten?.();
  }

  #arm(): void {
    if (this.#pauses || this.#isReleased) return;
    this.#timer ??= setTimeout(() => this.#interrupt?.(), this.#end - performance.now() + 1);
  }

  #isOver(): boolean {
    return this.signal?.aborted === true || performance.now() >= this.#end;
  }

  #error(what: string): GuardError {
    if (this.signal?.aborted) {
      return new GuardError("aborted", "The call was aborted before the tool started", {
        cause: this.signal.reason,
      });
    }
    const cause = new DOMException(`${what} timed out`, "TimeoutError");
    const message = `The gate waited ${this.ms} ms, and ${what} had not finished. Mend that, or raise timeoutMs`;
    return new GuardError("timeout", message, { cause });
  }
}

export function isThenable<T>(value: T | PromiseLike<T>): value is PromiseLike<T> {
  return typeof (value as PromiseLike<T> | undefined)?.then === "function";
}

const waiting = new WeakMap<AbortSignal, Set<() => void>>();

/** Parallel calls share a run's signal, and Node warns past ten listeners, so they share one too. */
function onAbort(signal: AbortSignal, callback: () => void): () => void {
  const callbacks = waiting.get(signal) ?? new Set();
  if (callbacks.size === 0) {
    waiting.set(signal, callbacks);
    signal.addEventListener("abort", notify);
  }
  callbacks.add(callback);
  return () => {
    if (callbacks.delete(callback) && callbacks.size === 0) {
      signal.removeEventListener("abort", notify);
    }
  };
}

function notify(this: AbortSignal): void {
  for (const callback of waiting.get(this) ?? []) callback();
}
