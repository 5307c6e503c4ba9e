// Step 2 of the path: ask each guard in order. The first deny ends the chain; asks add up.
import type { Deadline } from "./deadline.ts";
import type { Draft } from "./decision.ts";
import { failure } from "./describe.ts";
import type { Guard, View } from "./guard.ts";
import { UnfitData } from "./snapshot.ts";
import { faultInVerdict } from "./verdict.ts";

export async function check(
  draft: Draft,
  guards: readonly Guard[],
  preview: boolean,
  deadline: Deadline,
): Promise<void> {
  const view: View = {
    preview,
    now: Date.now(),
    approved: false,
    untimed: (answer) => deadline.pausedFor(answer),
    token: async () => draft.token?.get(draft.asking),
  };
  for (const guard of guards) {
    const subject = `The guard "${guard.name}"`;
    draft.asking = guard;
    try {
      const verdict = await deadline.within(guard.check(draft.call, view), subject);
      const fault = faultInVerdict(verdict);
      if (fault) throw new UnfitData(`gave no verdict: ${fault}`);
      // Copied, so that a guard that reuses its verdict cannot change an answer already given.
      const kept = { ...verdict };
      if (draft.token && kept.effect !== "allow") kept.reason &&= draft.token.scrub(kept.reason);
      draft.answers.push({ guard, verdict: kept });
      if (kept.effect === "deny") draft.denial = kept;
    } catch (cause) {
      throw failure("guard", subject, cause);
    }
    draft.asking = undefined;
    if (draft.denial) return;
  }
}
