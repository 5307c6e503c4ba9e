// Steps 1 and 2 of the path, up to what must be settled in the commit.
import { check } from "./check.ts";
import { assertSettleable, claimOf } from "./claim.ts";
import type { Deadline } from "./deadline.ts";
import type { Draft } from "./decision.ts";
import { type Attempt, describe, failure } from "./describe.ts";
import { GuardError } from "./errors.ts";
import type { Guard } from "./guard.ts";
import type { GateOptions } from "./options.ts";
import { foresee } from "./record.ts";
import { storeFailure, type Writer } from "./writer.ts";

export interface Bench {
  guards: readonly Guard[];
  identify: GateOptions["identify"];
  clock(): number;
  writer: Writer | undefined;
  preview: boolean;
}

/** A failure ends up in the draft. */
export async function judge(
  draft: Draft,
  input: unknown,
  attempt: Attempt,
  deadline: Deadline,
  { guards, identify, clock, writer, preview }: Bench,
): Promise<void> {
  const look = async (store: Writer): Promise<Draft["clearance"]> => {
    try {
      return await deadline.within(foresee(store, draft), "the store");
    } catch (cause) {
      throw storeFailure(cause);
    }
  };
  const claim = (): void => {
    deadline.assertOpen("the chain of guards");
    draft.claim = claimOf(draft);
    // Without a store, a preview can still tell that a call would wait for someone.
    if (!draft.claim || (preview && !writer && draft.claim.asked)) return;
    assertSettleable(draft.claim, draft.call, writer !== undefined);
  };
  try {
    await describe(draft, input, attempt, identify, deadline);
    deadline.assertOpen("describing the call");
    const now = clock();
    await check(draft, guards, { preview, now, approved: false }, deadline);
    claim();

    // An approval that is granted after this look waits for the next call, so no guard misses it.
    if (writer && draft.claim?.asked && draft.watchers) {
      draft.maySpend = (await look(writer))?.spent !== undefined;
      if (draft.maySpend) {
        await check(draft, [...draft.watchers], { preview, now, approved: true }, deadline);
        claim();
      }
    }
    if (writer && preview) draft.clearance = await look(writer);
  } catch (cause) {
    draft.error = cause instanceof GuardError ? cause : failure("guard", "The gate", cause);
  }
}
