// Step 2 of the path: ask each guard in order. The first deny ends the chain; asks add up.
import type { Token } from "./credential.ts";
import type { Deadline } from "./deadline.ts";
import type { Draft } from "./decision.ts";
import { failure } from "./describe.ts";
import type { Guard, View } from "./guard.ts";
import { UnfitData } from "./snapshot.ts";
import { faultInVerdict, type Verdict } from "./verdict.ts";

type Moment = Pick<View, "preview" | "now" | "approved">;

export async function check(
  draft: Draft,
  guards: readonly Guard[],
  moment: Moment,
  deadline: Deadline,
): Promise<void> {
  const view = new CallView(draft, moment, deadline);
  for (const guard of guards) {
    const subject = `The guard "${guard.name}"`;
    draft.asking = guard;
    try {
      const answer = await deadline.within(guard.check(draft.call, view), subject);
      const fault = faultInVerdict(answer);
      if (fault) throw new UnfitData(`gave no verdict: ${fault}`);
      const verdict = keep(answer, draft, moment.preview);
      const first = moment.approved
        ? draft.answers.find((each) => each.guard === guard)
        : undefined;
      if (first) first.verdict = onSecondLook(first.verdict, verdict);
      else draft.answers.push({ guard, verdict });
      if (verdict.effect === "deny") draft.denial = verdict;
    } catch (cause) {
      throw failure("guard", subject, cause);
    }
    draft.asking = undefined;
    if (draft.denial) return;
  }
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

class CallView implements View {
  readonly preview: boolean;
  readonly now: number;
  readonly #approved: boolean;
  readonly #draft: Draft;
  readonly #deadline: Deadline;

  constructor(draft: Draft, { preview, now, approved }: Moment, deadline: Deadline) {
    this.preview = preview;
    this.now = now;
    this.#approved = approved;
    this.#draft = draft;
    this.#deadline = deadline;
  }

  get approved(): boolean {
    const draft = this.#draft;
    if (draft.asking) draft.watchers = (draft.watchers ?? new Set<Guard>()).add(draft.asking);
    return this.#approved;
  }

  readonly token = async (): Promise<Token | undefined> =>
    this.#draft.token?.get(this.#draft.asking);

  readonly untimed = <T>(answer: PromiseLike<T>): Promise<T> => this.#deadline.pausedFor(answer);
}
