// A real gate around one policy, on a store that is thrown away. Cases and `explain` run on it.
import type { Principal } from "../gate/call.ts";
import type { Decision } from "../gate/decision.ts";
import { type Gate, openGate } from "../gate/gate.ts";
import type { Guard } from "../gate/guard.ts";
import { memoryStore } from "../gate/memory-store.ts";
import { createSigner, generateKeyPair } from "../log/keys.ts";
import { type Answer, answersOf } from "./answers.ts";
import { approverMeets } from "./approver.ts";
import type { CallDocument } from "./case-document.ts";
import type { CompiledPolicy } from "./compile.ts";

const PRINCIPAL = { id: "principal-1", roles: [] };
const SESSION = "session-1";
/** Time stands still here, so a busy machine must not fail a case. */
const TIMEOUT_MS = 600_000;

export interface Played {
  decision: Decision;
  /** None if the call failed before the policy saw it. */
  answers: Answer[];
}

export class Stage {
  readonly #gate: Gate;
  #decision?: Decision;
  #answers: Answer[] = [];

  /** `guard` is the one that enforces `policy`. */
  constructor(
    policy: CompiledPolicy,
    guard: Guard,
    public now: number,
  ) {
    const check: Guard["check"] = async (call, view) => {
      const verdict = await guard.check(call, view);
      this.#answers = await answersOf(policy, call, view);
      return verdict;
    };
    const clock = (): number => this.now;
    const options = {
      store: memoryStore(clock),
      signer: createSigner(generateKeyPair("toolwarden.test").privateKey),
      clock,
      timeoutMs: TIMEOUT_MS,
      onDecision: (decision: Decision) => {
        this.#decision = decision;
      },
    };
    this.#gate = openGate([{ ...guard, check }], options, approverMeets);
  }

  async play(call: CallDocument, result?: unknown): Promise<Played> {
    const { tool, args = {}, principal = PRINCIPAL, session = SESSION } = call;
    const { tenant, agent, request, facts } = call;
    const attempt = { principal, session, tenant, agent, request, facts };
    this.#decision = undefined;
    this.#answers = [];
    await this.#gate
      .bind({ tool })
      .run(args, attempt, () => result)
      .catch((error) => {
        if (!this.#decision) throw error;
      });
    await this.#gate.flush();
    return { decision: this.#decision as unknown as Decision, answers: this.#answers };
  }

  /** Throws a `VoteRefusedError` if the vote does not count. */
  async approve(id: string, approver: Principal): Promise<void> {
    await this.#gate.approvals.approve(id, { approver });
  }

  close(): Promise<void> {
    return this.#gate.close();
  }
}

/** The ids of the rules and limits that gave the call its effect. */
export function groundsOf({ decision: { effect, receipt }, answers }: Played): string[] {
  if (effect === "deny") {
    return receipt.verdicts.flatMap((each) => (each.effect === "deny" && each.rules) || []);
  }
  // A receipt names one allow rule, though any that matches is as good a ground.
  return answers.filter(({ kind, value }) => kind === effect && value === true).map(({ id }) => id);
}
