// Bounds the time that a JSON Schema takes over arguments, which a model chooses.
import { createContext, Script } from "node:vm";
import type { FuncKeywordDefinition } from "ajv";
import { RE2JS } from "re2js";
import { stringify } from "safe-stable-stringify";
import { UnfitData } from "./snapshot.ts";

const TIMEOUT_MS = 1000;
/** A timer takes a thread, so work that is known to be this small goes without. */
const UNTIMED_WORK = 1_000_000;
const NEEDS_TIMER = Symbol("needs a timer");

// Validation is synchronous and never nests, so one count serves every schema.
let workLeft = Number.POSITIVE_INFINITY;
let timer: { script: Script; context: { check?: () => boolean } } | undefined;

function spend(work: number): void {
  workLeft -= work;
  if (workLeft < 0) throw NEEDS_TIMER;
}

/** Throws `UnfitData` when time runs out. `check` may be started twice, and stopped anywhere. */
export function bounded(check: () => boolean, canBeSlow: boolean): boolean {
  if (canBeSlow) return timed(check);
  try {
    workLeft = UNTIMED_WORK;
    return check();
  } catch (error) {
    if (error !== NEEDS_TIMER) throw error;
  } finally {
    workLeft = Number.POSITIVE_INFINITY;
  }
  return timed(check);
}

// Nothing else in Node can interrupt a RegExp.
function timed(check: () => boolean): boolean {
  timer ??= { script: new Script("check()"), context: createContext() };
  timer.context.check = check;
  try {
    return timer.script.runInContext(timer.context, { timeout: TIMEOUT_MS });
  } catch (error) {
    if ((error as { code?: string }).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    throw new UnfitData(
      "takes over a second to check against the tool's schema. Send less, or simplify the schema",
    );
  } finally {
    timer.context.check = undefined;
  }
}

/** Ajv's `code.regExp`: RE2 where it can run the pattern, and otherwise a RegExp under the timer. */
export function regExp(
  source: string,
  flags: string,
): { test(text: string): boolean; toString(): string } {
  const native = new RegExp(source, flags);
  let idle: RE2JS | RegExp | undefined;
  return {
    // Ajv tells patterns apart by this.
    toString: () => String(native),
    test(text) {
      const engine = idle ?? toRe2(native) ?? native;
      idle = engine;
      spend(engine instanceof RegExp ? UNTIMED_WORK + 1 : (text.length + 1) * engine.programSize());
      // If the timer stops it half way, its caches cannot be trusted again.
      idle = undefined;
      const isMatch = engine.test(text);
      idle = engine;
      return isMatch;
    },
  };
}
// Only for Ajv's standalone code, which is not used.
regExp.code = "regExp";

function toRe2(pattern: RegExp): RE2JS | undefined {
  try {
    return RE2JS.compile(RE2JS.translateRegExp(pattern));
  } catch {
    // A look-around, a back-reference, or a count over 1,000.
    return undefined;
  }
}

/** Ajv's own compares every pair of objects. */
export const uniqueItems: FuncKeywordDefinition = {
  keyword: "uniqueItems",
  type: "array",
  schemaType: "boolean",
  errors: false,
  error: { message: "must NOT have duplicate items" },
  validate(isWanted: boolean, items: unknown[]) {
    if (!isWanted) return true;
    const texts = new Set<string>();
    return items.every((item, i) => {
      const text = stringify(item) ?? "null";
      spend(text.length);
      return texts.add(text).size > i;
    });
  },
};
