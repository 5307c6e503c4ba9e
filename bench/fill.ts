// Makes a large store by real calls, for the parts that read one.
import { guard, policy, type Store, ToolDeniedError } from "toolwarden";
import { type Payment, paymentsFor, policyOf, signer } from "./workload.ts";

/** How many rules the policy has that judged the calls. */
export const FILL_RULES = 100;
const LANES = 500;

/** Adds at least this many receipts, signed by the workload's signer, and closes the store. */
export async function fill(
  store: Store,
  receipts: number,
): Promise<{ receipts: number; decisions: number }> {
  const gate = guard([policy(policyOf(FILL_RULES))], { store, signer, timeoutMs: 60_000 });
  const calls = paymentsFor(FILL_RULES).map(({ tool, args, principal }: Payment) => {
    const bound = gate.bind({ tool });
    return () => bound.run(args, { principal }, () => "done");
  });
  const added = { receipts: 0, decisions: 0 };
  const lane = async (): Promise<void> => {
    while (added.receipts < receipts) {
      added.receipts++;
      try {
        await calls[added.decisions++ % calls.length]?.();
        // A call that ran leaves an outcome too.
        added.receipts++;
      } catch (error) {
        if (!(error instanceof ToolDeniedError)) throw error;
      }
    }
  };
  await Promise.all(Array.from({ length: LANES }, lane));
  await gate.close();
  return added;
}
