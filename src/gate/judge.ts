// Steps 1 and 2 of the path, up to what must be settled in the commit.
import { check } from "./check.ts";
import { assertSettleable, claimOf } from "./claim.ts";
import type { Clearance } from "./clear.ts";
import { Deadline } from "./deadline.ts";
import type { Draft } from "./decision.ts";
import { type Attempt, describe, failure } from "./describe.ts";
import { GuardError } from "./errors.ts";
import type { Guard } from "./guard.ts";
import type { GateOptions } from "./options.ts";
import type { Recorder } from "./record.ts";
import { eitherSignal } from "./signals.ts";
import { storeFailure } from "./writer.ts";

/** A gate's guards and options, with the defaults filled in. */
export interface Setup
  extends Pick<GateOptions, "identify" | "signal" | "onDecision" | "approvalWaitMs"> {
  guards: readonly Guard[];
  recorder: Recorder | undefined;
  timeoutMs: number;
  clock(): number;
  preview: boolean;
}

/** It ends with the timeout, the framework's signal or the host's own. */
export function deadlineFor(draft: Draft, { context, signal }: Attempt, setup: Setup): Deadline {
  try {
    const own = setup.signal?.(context);
    if (own !== undefined && !(own instanceof AbortSignal)) throw new TypeError("Not a signal");
    return new Deadline(setup.timeoutMs, eitherSignal(own, signal));
  } catch (cause) {
    draft.error = failure("identify", "The signal option", cause);
    return new Deadline(setup.timeoutMs);
  }
}

/** A failure ends up in the draft. */
export async function judge(
  draft: Draft,
  input: unknown,
  attempt: Attempt,
  deadline: Deadline,
  setup: Setup,
): Promise<void> {
  const { recorder, preview } = setup;
  try {
    await describe(draft, input, attempt, setup.identify, deadline);
    deadline.assertOpen("describing the call");
    await check(draft, setup.guards, setup, deadline);
    makeClaim(draft, deadline, setup);

    // An approval that is granted after this look waits for the next call, so no guard misses it.
    if (recorder && draft.claim?.asked && draft.watchers) {
      draft.isApproved = (await foresee(draft, deadline, recorder))?.spent !== undefined;
      if (draft.isApproved) await askAgain(draft, [...draft.watchers], deadline, setup);
    }
    if (recorder && preview) draft.clearance = await foresee(draft, deadline, recorder);
  } catch (cause) {
    fail(draft, cause);
  }
}

/** Asks the guards that read the session again, since a parallel call has changed it. */
export async function reconsider(draft: Draft, deadline: Deadline, setup: Setup): Promise<void> {
  const readers = setup.guards.filter((guard) => draft.visits?.has(guard));
  await askAgain(draft, readers, deadline, setup).catch((cause) => fail(draft, cause));
}

async function askAgain(
  draft: Draft,
  guards: Guard[],
  deadline: Deadline,
  setup: Setup,
): Promise<void> {
  for (const guard of guards) draft.visits?.delete(guard);
  await check(draft, guards, setup, deadline, true);
  makeClaim(draft, deadline, setup);
}

function makeClaim(draft: Draft, deadline: Deadline, { recorder, preview }: Setup): void {
  deadline.assertOpen("the chain of guards");
  // New rules must not judge arguments that only the old schema has passed.
  if (draft.schema !== draft.tool.schema) {
    throw new GuardError(
      "changed",
      "A reload changed the tool's schema during the call. Try again",
    );
  }
  draft.claim = claimOf(draft);
  // Without a store, a preview can still tell that a call would wait for someone.
  if (!draft.claim || (preview && !recorder && draft.claim.asked)) return;
  assertSettleable(draft.claim, draft.call, recorder !== undefined);
}

async function foresee(
  draft: Draft,
  deadline: Deadline,
  recorder: Recorder,
): Promise<Clearance | undefined> {
  try {
    return await deadline.within(recorder.foresee(draft), "the store");
  } catch (cause) {
    throw storeFailure(cause);
  }
}

function fail(draft: Draft, cause: unknown): void {
  draft.error = cause instanceof GuardError ? cause : failure("guard", "The gate", cause);
}
