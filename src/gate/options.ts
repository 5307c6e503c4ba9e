import { isRecord } from "../log/json.ts";
import type { Signer } from "../log/keys.ts";
import type { Approval } from "./approvals/view.ts";
import type { Call, Identity } from "./call.ts";
import type { Decision } from "./decision.ts";
import type { Guard } from "./guard.ts";
import { isId } from "./ids.ts";
import { assertKnownKeys } from "./known-keys.ts";
import type { Store } from "./store.ts";

// Declared as a method, so that a host may say which arguments it expects: `Call<{ id: string }>`.
type FactFinder = { find(call: Call): unknown }["find"];

export interface GateOptions<Context = unknown> {
  /** Where receipts are kept. It needs a signer. */
  store?: Store;
  signer?: Signer;
  /** Other public keys that may have signed this log, as during a rotation. */
  trustedKeys?: readonly string[];
  /** Gets the second argument of `execute`. Other keys in the answer are ignored. */
  identify?(context: Context): Identity | Promise<Identity>;
  /** The host's own abort signal, for frameworks that pass none to a tool. */
  signal?(context: Context): AbortSignal | undefined;
  /** By tool, what to look up about a call. May be asynchronous. */
  facts?: Record<string, FactFinder>;
  /** Awaited for every decision. If it fails, the tool does not run. */
  onDecision?(decision: Decision): unknown;
  /** Told when a request opens or ends, after the commit. No call waits for it, or fails with it. */
  onApproval?(approval: Approval): unknown;
  /** How long deciding, recording and reporting may take together. 10 000 by default. */
  timeoutMs?: number;
  /** How long a call that needs an approval blocks for it. By default it throws at once. */
  approvalWaitMs?: number;
  /** The `now` of guards, in epoch milliseconds. Expiry and windows follow the store's clock. */
  clock?(): number;
}

export const DEFAULT_TIMEOUT_MS = 10_000;
const MAX_TIMEOUT_MS = 2 ** 31 - 2;

type Rule = [expected: string, holds: (value: unknown) => boolean];

const isFunction = (value: unknown): boolean => typeof value === "function";
const FUNCTION: Rule = ["a function", isFunction];

const RULES: Record<keyof GateOptions, Rule> = {
  store: ["a store, such as sqliteStore(path)", (v) => isRecord(v) && isFunction(v.transact)],
  signer: ["a signer, such as createSigner(key)", (v) => isRecord(v) && isFunction(v.sign)],
  trustedKeys: ["a list of public keys", Array.isArray],
  identify: FUNCTION,
  signal: FUNCTION,
  facts: ["functions by tool name", (v) => isRecord(v) && Object.values(v).every(isFunction)],
  onDecision: FUNCTION,
  onApproval: FUNCTION,
  timeoutMs: milliseconds(1),
  approvalWaitMs: milliseconds(0),
  clock: FUNCTION,
};

function milliseconds(least: number): Rule {
  return [
    `a number of milliseconds from ${least} to ${MAX_TIMEOUT_MS}`,
    (v) => typeof v === "number" && v >= least && v <= MAX_TIMEOUT_MS,
  ];
}

export function assertOption(name: keyof GateOptions, value: unknown): void {
  const [expected, holds] = RULES[name];
  if (value !== undefined && !holds(value)) throw new TypeError(`${name} must be ${expected}`);
}

export function assertUsable(guards: readonly Guard[], options: GateOptions<never>): void {
  if (!Array.isArray(guards) || guards.length === 0) {
    throw new TypeError("guard() needs a list of at least one guard, such as [policy(document)]");
  }
  for (const [i, guard] of guards.entries()) {
    if (isId(guard?.name) && isFunction(guard.check)) continue;
    const mend = guard instanceof Promise ? "is a promise. Await it" : "needs a name and a check";
    throw new TypeError(`Guard ${i + 1} of the list ${mend}`);
  }
  if (guards.every(({ enforces }) => enforces === false)) {
    throw new TypeError(
      "No guard of the list is enforced. Add one beside the shadow, such as your policy",
    );
  }
  assertKnownKeys("guard()", options, Object.keys(RULES));
  for (const [name, value] of Object.entries(options))
    assertOption(name as keyof GateOptions, value);
  if (options.store && !options.signer) {
    throw new TypeError(
      "A store needs a signer: pass signer: createSigner(process.env.TOOLWARDEN_KEY)",
    );
  }
}
