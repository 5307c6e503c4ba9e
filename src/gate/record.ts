// Steps 3 and 6 of the path: what a call leaves in the store.
import { formatProof } from "../log/proof.ts";
import type { Herald } from "./approvals/herald.ts";
import { viewOfNew } from "./approvals/view.ts";
import { type Clearance, clear, giveBack, needsOf } from "./clear.ts";
import type { Commit, Leaf } from "./commit.ts";
import type { Decision, Draft } from "./decision.ts";
import { findToolwardenError } from "./errors.ts";
import type { Outcome } from "./guard.ts";
import { haltOn } from "./halts.ts";
import { isId } from "./ids.ts";
import { historyKey } from "./sessions/history.ts";
import { Sessions } from "./sessions/sessions.ts";
import type { Needs } from "./state.ts";
import { policyKey } from "./store.ts";
import type { Tool } from "./tool.ts";
import type { Writer } from "./writer.ts";

interface Placed {
  decision: Decision;
  details: string;
  index: number;
}

export class Recorder {
  readonly sessions: Sessions;
  /** The digests of the policies that this process has put in the store. */
  readonly #policies = new Set<string>();

  constructor(
    readonly writer: Writer,
    private readonly herald?: Herald,
  ) {
    this.sessions = new Sessions(writer);
  }

  /**
   * Settles what the verdicts need and appends the receipt, both or neither. Gives nothing if the
   * session has changed under a guard, which must then be asked again.
   */
  async decision(draft: Draft, needsProof: boolean): Promise<Decision | undefined> {
    const isSimple = !draft.claim && !draft.visits;
    const { value, head } = await this.writer.commit(
      (commit) =>
        isSimple ? this.#append(commit, draft, halted(commit, draft)) : this.#settle(commit, draft),
      isSimple ? undefined : (commit) => readsOf(commit, draft),
      draft.bytes,
    );
    if (!value) return undefined;
    const { decision, details, index } = value;
    if (decision.receipt.request)
      this.herald?.opened(viewOfNew(decision.receipt, JSON.parse(details)));
    for (const { policy } of decision.receipt.verdicts) if (policy) this.#policies.add(policy);
    if (head && (needsProof || decision.effect !== "allow")) {
      decision.proof = formatProof(head.tree, index, head.note);
    }
    return decision;
  }

  /** What a commit would settle now. */
  foresee(draft: Draft): Promise<Clearance | undefined> {
    return this.writer.rehearse((commit) => clearanceOf(commit, draft, true));
  }

  /** It never holds up the result, and never changes it. */
  outcome(draft: Draft, { status, result, error }: Outcome): void {
    const reference = status === "ran" ? referenceOf(draft.tool, result) : undefined;
    const found = error === undefined ? undefined : findToolwardenError(error)?.code;
    const code = isId(found) ? found : undefined;
    const append = (commit: Commit): Leaf => {
      const { v, id, time } = commit.stamp();
      // Spelt out, since a spread costs more here than hashing the receipt does.
      return commit.append({
        code,
        decision: draft.id,
        id,
        kind: "outcome",
        reference,
        status,
        time,
        v,
      });
    };

    const spent = draft.clearance?.spent;
    if (spent?.approval && status !== "not-started") this.herald?.used(spent.approval);
    const lessons = spent && status === "ran" ? this.sessions.hear(draft, result) : [];
    if (lessons.length > 0) {
      this.writer.later(
        (commit) => this.sessions.write(commit, lessons).then(() => append(commit)),
        {
          needs: () => [{ keys: lessons.map(({ name }) => historyKey(name)) }],
          done: () => this.sessions.written(lessons),
        },
      );
    } else if (spent && status === "not-started") {
      this.writer.later((commit) => giveBack(commit, spent).then(() => append(commit)));
    } else {
      this.writer.later(append);
    }
  }

  async #settle(commit: Commit, draft: Draft): Promise<Placed | undefined> {
    for (const visit of draft.error || draft.denial ? [] : (draft.visits?.values() ?? [])) {
      if (await visit.isStale(commit)) return undefined;
    }
    const undo = commit.savepoint();
    const clearance = await clearanceOf(commit, draft, draft.maySpend);
    // The caller may have given up meanwhile.
    if (draft.error) undo();
    return this.#append(commit, draft, draft.error ? undefined : clearance);
  }

  #append(commit: Commit, draft: Draft, clearance: Clearance | undefined): Placed {
    for (const {
      verdict: { policy, source },
    } of draft.answers) {
      if (policy && source && !this.#policies.has(policy))
        commit.state.set(policyKey(policy), source);
    }
    draft.clearance = clearance;
    const { decision, details } = draft.seal(commit.now);
    return { decision, details, index: commit.append(decision.receipt, details).index };
  }
}

function halted(commit: Commit, { error, denial, call }: Draft): Clearance | undefined {
  const refusal = error || denial ? undefined : haltOn(commit, call);
  return refusal && { refusal };
}

async function clearanceOf(
  commit: Commit,
  draft: Draft,
  maySpend: boolean,
): Promise<Clearance | undefined> {
  const { error, denial, claim, tool } = draft;
  if (error || denial) return undefined;
  const leave = { maySpend, isIdempotent: tool.idempotent === true };
  return halted(commit, draft) ?? (claim && clear(commit, claim, leave));
}

function readsOf(commit: Commit, { claim, visits }: Draft): Needs[] {
  const sessions = [...(visits?.values() ?? []), ...(claim?.mentions ?? [])];
  return [
    { keys: sessions.map(({ name }) => historyKey(name)) },
    ...(claim ? needsOf(commit, claim) : []),
  ];
}

/** The tool has run, so a `reference` that fails must not turn its result into an error. */
function referenceOf(tool: Tool, result: unknown): string | undefined {
  try {
    const reference: unknown = tool.reference?.(result);
    const id = typeof reference === "number" ? String(reference) : reference;
    return isId(id) ? id : undefined;
  } catch {
    return undefined;
  }
}
