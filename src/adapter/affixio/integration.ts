import type { Call } from "../../gate/call.ts";
import { GuardError } from "../../gate/errors.ts";
import { openGate } from "../../gate/gate.ts";
import type { Guard } from "../../gate/guard.ts";
import { assertKnownKeys } from "../../gate/known-keys.ts";
import { deny } from "../../gate/verdict.ts";
import { type AffixioConnection, affixio } from "../../guards/affixio/index.ts";
import type { PaymentOptions } from "../../guards/affixio/payment.ts";
import type { AffixioDecision } from "../../guards/affixio/shapes.ts";
import { AffixioGuardError, AffixioToolDeniedError } from "./errors.ts";

export interface AffixioIntegrationOptions extends AffixioConnection {
  tool: string;
  /** For the check and `onDecision` together. 10 000 by default. */
  timeoutMs?: number;
}

export interface AffixioGuardOptions<Input> extends PaymentOptions<Input> {
  /** Awaited with AffixIO's answer, a denial too. If it fails, the function does not run. */
  onDecision?(decision: AffixioDecision): unknown;
}

export interface AffixioIntegration {
  guard<Args extends unknown[], Result>(
    execute: (...args: Args) => Result,
    options?: AffixioGuardOptions<Args[0]>,
  ): (...args: Args) => Promise<Awaited<Result>>;
}

/** Carries the function's own error past the place where the gate's errors are renamed. */
class OwnError extends Error {}

/** A gate whose one guard is `affixio`, in the shape of `@affixio/openai-agents-js`. */
export function createAffixioIntegration(options: AffixioIntegrationOptions): AffixioIntegration {
  const { tool, timeoutMs, ...connection } = options;
  return {
    guard<Args extends unknown[], Result>(
      execute: (...args: Args) => Result,
      mapping: AffixioGuardOptions<Args[0]> = {},
    ) {
      if (typeof execute !== "function") throw new TypeError("guard() takes the function first");
      const known = ["amount", "currency", "category", "merchant", "onDecision"];
      assertKnownKeys("guard()", mapping, known);
      const guarded = openGate([standalone(connection, mapping)], { timeoutMs }).wrap(
        async function (this: unknown, ...args: Args): Promise<Awaited<Result>> {
          try {
            return await execute.apply(this, args);
          } catch (cause) {
            throw new OwnError("The function failed", { cause });
          }
        },
        { tool },
      );

      return async function (this: unknown, ...args: Args): Promise<Awaited<Result>> {
        try {
          return await guarded.apply(this, args);
        } catch (error) {
          if (error instanceof OwnError) throw error.cause;
          if (!(error instanceof GuardError)) throw error;
          throw new AffixioGuardError(error.failure, error.message, { cause: error.cause });
        }
      };
    },
  };
}

/** The guard with AffixIO's own errors. With no store to keep an approval in, an ask is a denial. */
function standalone<Input>(
  connection: AffixioConnection,
  mapping: AffixioGuardOptions<Input>,
): Guard {
  const decisions = new WeakMap<Call, AffixioDecision>();
  const inner = affixio<Input>({
    ...connection,
    ...mapping,
    onDecision(decision, call) {
      decisions.set(call, decision);
      return mapping.onDecision?.(decision);
    },
  });
  return {
    ...inner,
    async check(call, view) {
      const verdict = await inner.check(call, view);
      if (verdict.effect === "allow") return verdict;
      const { reason = "It needs an approval" } = verdict;
      const decision = decisions.get(call);
      // With no decision, the input was no payment, and AffixIO was never asked.
      const error = decision
        ? new AffixioToolDeniedError(decision)
        : new GuardError("guard", `The call to "${call.tool}" was denied: ${reason}`);
      return { ...deny(reason), error };
    },
  };
}
