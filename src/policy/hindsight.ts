// Judges a recorded call, of which parts are lost. Where a rule's answer is unknown, the judge runs
// twice, with the most lenient and the strictest answer. Only an effect that both give is known.
import type { Call } from "../gate/call.ts";
import { MASK } from "../gate/details.ts";
import type { Session } from "../gate/sessions/visit.ts";
import type { Verdict } from "../gate/verdict.ts";
import type { Details } from "../log/receipt.ts";
import type { Expression, Scope } from "./cel/expression.ts";
import { EACH } from "./cel/reads.ts";
import { Unevaluable } from "./cel/values.ts";
import type { CompiledPolicy } from "./compile.ts";
import { judge } from "./judge.ts";

export type Gap = "masked" | "provenance" | "history";

type Path = string[];
type Evaluate<T> = (scope: Scope) => T | Unevaluable;

const UNKNOWN = new Unevaluable("it is unknown");
const LOST_HISTORY = new Unevaluable("the session's history is unknown");

export class Hindsight {
  #masked: Path[] = [];
  #isStrict = false;
  /** Whether a value that the request lacks may still have had a trusted origin. */
  #isOriginOpen = false;
  #readHistory = false;
  readonly #gaps = new Map<string, Gap>();
  /** The first round treats a value that is not looked up yet as unknown, so its answers are kept. */
  readonly #firstAnswers = new Map<string, unknown>();

  /** It alters `policy`, which is then fit for nothing else. */
  constructor(private readonly policy: CompiledPolicy) {
    for (const rule of policy.rules) {
      const { id, effect, when } = rule;
      if (!when) continue;
      const bounds = effect === "allow" ? ([true, false] as const) : ([false, UNKNOWN] as const);
      rule.when = { ...when, evaluate: this.#watch(id, [when], when.evaluate, bounds) };
    }
    for (const limit of policy.limits) {
      const chargeFor = limit.chargeFor.bind(limit);
      limit.chargeFor = this.#watch(limit.id, limit.expressions, chargeFor, [undefined, UNKNOWN]);
    }
  }

  async judge(
    call: Call,
    masked: Path[],
    now: number,
  ): Promise<Verdict | { why: Gap; rules: string[] }> {
    this.#masked = masked;
    this.#isOriginOpen = !!this.policy.document.trust?.length || !!call.request?.includes(MASK);
    this.#gaps.clear();
    const lenient = await this.#run(call, now, false);
    if (this.#gaps.size === 0 || lenient.effect === "deny") return lenient;
    const strict = await this.#run(call, now, true);
    if (strict.effect === lenient.effect) return strict;
    const [why = "masked"] = this.#gaps.values();
    return { why, rules: [...this.#gaps.keys()] };
  }

  #run(call: Call, now: number, isStrict: boolean): Verdict | Promise<Verdict> {
    this.#isStrict = isStrict;
    this.#firstAnswers.clear();
    const session = async (): Promise<Session | undefined> =>
      call.session === undefined ? undefined : this.#session;
    return judge(this.policy, call, now, { session });
  }

  /** An error is CEL's own "unknown": `&&` and `||` absorb it where the other side settles the matter. */
  readonly #lost = (): never => {
    this.#readHistory = true;
    throw LOST_HISTORY;
  };

  readonly #session: Session = {
    count: this.#lost,
    reaches: this.#lost,
    succeeded: this.#lost,
    has: this.#lost,
    trusts: async (values) => values.map(() => false),
  };

  #watch<T>(
    id: string,
    expressions: readonly Expression[],
    evaluate: Evaluate<T>,
    [lenient, strict]: readonly [T, T | Unevaluable],
  ): Evaluate<T> {
    const readsSession = expressions.some((each) => each.readsSession);
    const guess = (gap: Gap): T | Unevaluable => {
      this.#gaps.set(id, gap);
      return this.#isStrict ? strict : lenient;
    };
    const recall = (scope: Scope): T | Unevaluable => {
      this.#readHistory = false;
      const answer = evaluate(scope);
      if (!(answer instanceof Unevaluable)) return answer;
      if (this.#readHistory) return guess("history");
      return this.#isOriginOpen ? guess("provenance") : answer;
    };
    return (scope) => {
      if (this.#masked.some((path) => reads(expressions, path))) return guess("masked");
      if (!readsSession || !scope.recall) return evaluate(scope);
      if (this.#firstAnswers.has(id)) return this.#firstAnswers.get(id) as T;
      const answer = recall(scope);
      if (this.#isOriginOpen || this.#gaps.has(id)) this.#firstAnswers.set(id, answer);
      return answer;
    };
  }
}

/** Whether one of them reads the field, a part of it, or something that holds it. */
function reads(expressions: readonly Expression[], masked: Path): boolean {
  return expressions.some(({ uses }) =>
    uses.some(({ path }) =>
      path.every((step, i) => i >= masked.length || step === EACH || String(step) === masked[i]),
    ),
  );
}

/** `text` is the JSON of the details. */
export function maskedIn({ args, facts, principal }: Details, text: string): Path[] {
  const visit = (value: unknown, path: Path): Path[] => {
    if (value === MASK) return [path];
    if (typeof value !== "object" || value === null) return [];
    return Object.entries(value).flatMap(([key, part]) => visit(part, [...path, key]));
  };
  return text.includes(MASK) ? visit({ args, facts, principal }, []) : [];
}
