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

/** What one call has come to so far. It travels as the call's context. */
interface Progress {
  decision?: AffixioDecision;
  hasStarted?: boolean;
  run(): unknown;
}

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
      const check = affixio<Args[0]>({
        ...connection,
        ...mapping,
        onDecision(decision, call) {
          (call.context as Progress).decision = decision;
          return mapping.onDecision?.(decision);
        },
      });
      const guarded = openGate([withoutAsks(check)], { timeoutMs }).wrap(
        (_input: unknown, progress: Progress, _details: unknown) => {
          progress.hasStarted = true;
          return progress.run();
        },
        { tool },
      );

      return async function (this: unknown, ...args: Args): Promise<Awaited<Result>> {
        const progress: Progress = { run: () => execute.apply(this, args) };
        try {
          return (await guarded(args[0], progress, args[2])) as Awaited<Result>;
        } catch (error) {
          throw progress.hasStarted ? error : refusal(error as Error, progress);
        }
      };
    },
  };
}

/** With no store there is nowhere to keep an approval. */
function withoutAsks(check: Guard): Guard {
  return {
    ...check,
    async check(call, view) {
      const verdict = await check.check(call, view);
      return verdict.effect === "ask" ? deny("It needs an approval") : verdict;
    },
  };
}

function refusal(error: Error, { decision }: Progress): Error {
  if (error instanceof GuardError) {
    return new AffixioGuardError(error.failure, error.message, { cause: error.cause });
  }
  // With no decision, the input was no payment, and AffixIO was never asked.
  return decision
    ? new AffixioToolDeniedError(decision)
    : new AffixioGuardError("guard", error.message);
}
