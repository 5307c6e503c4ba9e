// Step 2 of the path: ask each guard in order. The first deny ends the chain; asks add up.
import type { Token } from "./credential.ts";
import { type Deadline, isThenable } from "./deadline.ts";
import type { Draft } from "./decision.ts";
import { failure } from "./describe.ts";
import type { Guard, Outcome, View } from "./guard.ts";
import type { Setup } from "./judge.ts";
import type { Session } from "./sessions/visit.ts";
import { UnfitData } from "./snapshot.ts";
import { faultInVerdict, type Verdict } from "./verdict.ts";

export async function check(
  draft: Draft,
  guards: readonly Guard[],
  setup: Setup,
  deadline: Deadline,
  /** The guards have answered before, and these answers take the place of those. */
  isAgain = false,
): Promise<void> {
  const now = setup.clock();
  for (const guard of guards) {
    const view = new GuardView(guard, draft, deadline, setup, now);
    draft.asking = guard;
    try {
      const given = guard.check(draft.call, view);
      const answer = isThenable(given) ? await deadline.within(given, subjectOf(guard)) : given;
      deadline.resume();
      const fault = faultInVerdict(answer);
      if (fault) throw new UnfitData(`gave no verdict: ${fault}`);
      const verdict = keep(answer, draft, setup.preview);
      const first = isAgain ? draft.answers.find((each) => each.guard === guard) : undefined;
      if (first) first.verdict = draft.isApproved ? onSecondLook(first.verdict, verdict) : verdict;
      else draft.answers.push({ guard, verdict });
      if (verdict.effect === "deny") draft.denial = verdict;
    } catch (cause) {
      throw failure("guard", subjectOf(guard), cause);
    }
    draft.asking = undefined;
    if (draft.denial) return;
  }
}

export function startGuards({ answers, call }: Draft): void {
  for (const { guard } of answers) {
    try {
      guard.start?.(call);
    } catch (cause) {
      throw failure("guard", subjectOf(guard), cause);
    }
  }
}

export function tellGuards({ answers, call }: Draft, outcome: Outcome): void {
  for (const { guard, verdict } of answers) {
    if (!guard.settle || verdict.effect === "deny") continue;
    (async () => guard.settle?.(call, outcome))().catch(() => {});
  }
}

function subjectOf({ name }: Guard): string {
  return `The guard "${name}"`;
}

/** A copy, so that a guard that reuses its verdict cannot change an answer already given. */
function keep(answer: Verdict, { token }: Draft, preview: boolean): Verdict {
  const kept = { ...answer };
  if (token && kept.effect !== "allow") kept.reason &&= token.scrub(kept.reason);
  if (kept.effect !== "deny" && kept.charges)
    kept.charges = kept.charges.map((charge) => ({ ...charge }));
  if (kept.effect === "ask") {
    const hasTerms = kept.terms && (kept.terms.length > 0 || preview);
    kept.terms = structuredClone(hasTerms ? kept.terms : [{}]);
    if (token) for (const terms of kept.terms) terms.reason &&= token.scrub(terms.reason);
  }
  return kept;
}

/** A guard that allows because of the approval still needs that approval to be spent. */
function onSecondLook(first: Verdict, second: Verdict): Verdict {
  if (first.effect !== "ask" || second.effect !== "allow") return second;
  return { ...first, ...second, effect: "ask" };
}

class GuardView implements View {
  readonly preview: boolean;
  readonly #guard: Guard;
  readonly #draft: Draft;
  readonly #deadline: Deadline;
  readonly #setup: Setup;
  #session?: Promise<Session | undefined>;

  constructor(
    guard: Guard,
    draft: Draft,
    deadline: Deadline,
    setup: Setup,
    readonly now: number,
  ) {
    this.preview = setup.preview;
    this.#guard = guard;
    this.#draft = draft;
    this.#deadline = deadline;
    this.#setup = setup;
  }

  get approved(): boolean {
    this.#draft.watchers = (this.#draft.watchers ?? new Set<Guard>()).add(this.#guard);
    return this.#draft.isApproved;
  }

  async token(): Promise<Token | undefined> {
    return this.#draft.token?.get(this.#guard);
  }

  untimed<T>(answer: PromiseLike<T>): Promise<T> {
    // A guard that has answered can no longer stop the clock.
    if (this.#draft.asking !== this.#guard) return Promise.resolve(answer);
    return this.#deadline.pausedFor(answer);
  }

  session(): Promise<Session | undefined> {
    this.#session ??= this.#visit();
    return this.#session;
  }

  async #visit(): Promise<Session | undefined> {
    const draft = this.#draft;
    const { recorder } = this.#setup;
    if (!recorder) {
      throw new UnfitData(
        "reads the session, which needs a store. Pass store and signer to guard()",
      );
    }
    if (draft.call.session === undefined) return undefined;
    const visit = await recorder.sessions.visit(this.#guard, draft.call);
    // A guard that only observes must not make the call start again when its session changes.
    if (this.#guard.enforces === false) return visit;
    draft.visits = (draft.visits ?? new Map()).set(this.#guard, visit);
    return visit;
  }
}
