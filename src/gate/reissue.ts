// A call that is sent again needs a fresh token, and the token that is sent must be one that was checked.
import { check } from "./check.ts";
import { HeldToken } from "./credential.ts";
import { Deadline } from "./deadline.ts";
import { Draft } from "./decision.ts";
import { GuardError } from "./errors.ts";
import type { Setup } from "./judge.ts";

/** `refuse` records and reports a draft that is not allowed, and throws. */
export function tokensFor(
  draft: Draft,
  first: HeldToken,
  setup: Setup,
  refuse: (retry: Draft) => Promise<unknown>,
): () => Promise<string> {
  const isApproved = draft.clearance?.approval !== undefined;
  let attempts = 0;
  return async () => {
    if (attempts++ === 0) return (await first.get()).value;
    const token = new HeldToken(first.credential);
    // Aside, because the guards hear of a refusal once, when the call itself settles.
    const retry = Object.assign(new Draft(draft.tool), {
      call: draft.call,
      token,
      isApproved,
      isAside: true,
    });
    const deadline = new Deadline(setup.timeoutMs, draft.call.signal);
    await check(retry, [...first.readers], setup, deadline).catch((error) => {
      retry.error = error;
    });
    deadline.release();
    if (retry.effect === "ask" && !isApproved) {
      retry.error = new GuardError(
        "guard",
        "A guard asked for an approval after the call had started",
      );
    }
    if (retry.error || retry.denial) await refuse(retry);
    return (await token.get()).value;
  };
}
