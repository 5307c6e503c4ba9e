// What conditions know of the session while one call is judged. A look-up is asynchronous and CEL is
// not, so the call is judged, the values that it needed are fetched together, and it is judged again.

import { MAX_TRUSTED_LENGTH } from "../../gate/sessions/trust.ts";
import type { Session } from "../../gate/sessions/visit.ts";
import { charge } from "../cel/meter.ts";
import type { FieldPath } from "../cel/reads.ts";
import { kindOf, nameOf, Unevaluable } from "../cel/values.ts";
import { RequestText, spellingOf } from "./origin.ts";

const MAX_ROUNDS = 6;
const MAX_LOOKED_UP = 2000;

/** One `trusted(...)` in a policy. */
export interface Site {
  /** Of its argument. */
  source: string;
  path?: FieldPath;
}

/** A value that had no trusted origin. */
export interface Doubt {
  site: Site;
  value: unknown;
}

export class Recall {
  readonly #request: RequestText;
  readonly #known = new Map<string, boolean>();
  readonly #unknown = new Set<string>();
  #lookedUp = 0;
  #isGuessing = false;
  #doubts?: Doubt[];
  #isSurveying = false;

  constructor(
    readonly session: Session,
    request = "",
  ) {
    this.#request = new RequestText(request);
  }

  /** Runs `judge` until it has had every answer, or may look up no more. */
  async settle<T>(judge: () => T): Promise<T> {
    for (let round = 0; ; round++) {
      // An error lets &&, ||, all and exists go on to other values, but ends filter and map. A
      // guess does the opposite, so the rounds take turns. The last one never guesses.
      this.#isGuessing = round % 2 === 1 && round < MAX_ROUNDS;
      const answer = judge();
      const values = [...this.#unknown];
      this.#unknown.clear();
      if (values.length === 0 || round === MAX_ROUNDS) return answer;
      this.#lookedUp += values.length;
      const answers = await this.session.trusts(values);
      for (const [i, value] of values.entries()) this.#known.set(value, answers[i] === true);
    }
  }

  trusted(given: unknown, site: Site): boolean {
    let isOpen = false;
    let isDoubted = false;
    for (const value of leavesOf(given)) {
      const kind = kindOf(value);
      if (kind !== "string" && kind !== "number" && kind !== "null") {
        throw new Unevaluable(
          `trusted() takes text, numbers or lists of them, not ${nameOf(kind)}`,
        );
      }
      const answer = this.#answer(spellingOf(value));
      if (answer === undefined) isOpen = true;
      else if (!answer) {
        isDoubted = true;
        this.#doubts?.push({ site, value });
      }
    }
    if (isDoubted && this.#isSurveying) throw new Unevaluable("it is being surveyed");
    if (isOpen && !this.#isGuessing) throw new Unevaluable("it needs too many look-ups");
    return !isOpen && !isDoubted;
  }

  /** The untrusted values that a condition meets, with those that `||` or `exists` would skip. */
  doubtsIn(evaluate: () => unknown): Doubt[] {
    const doubts: Doubt[] = [];
    this.#doubts = doubts;
    evaluate();
    this.#isSurveying = true;
    if (doubts.length > 0) evaluate();
    this.#isSurveying = false;
    this.#doubts = undefined;
    return doubts;
  }

  #answer(value: string | undefined): boolean | undefined {
    if (value === undefined || value.length > MAX_TRUSTED_LENGTH) return false;
    const known = this.#known.get(value);
    if (known !== undefined || this.#unknown.has(value)) return known;
    if (this.#request.holds(value)) {
      this.#known.set(value, true);
      return true;
    }
    if (this.#lookedUp + this.#unknown.size >= MAX_LOOKED_UP) {
      throw new Unevaluable(`it needs the origin of more than ${MAX_LOOKED_UP} values`);
    }
    this.#unknown.add(value);
    return undefined;
  }
}

/** The items of a list, at any depth, or the one value that is no list. */
function leavesOf(value: unknown, leaves: unknown[] = []): unknown[] {
  charge(1 + (typeof value === "string" ? value.length / 32 : 0));
  if (!Array.isArray(value)) leaves.push(value);
  else for (const item of value) leavesOf(item, leaves);
  return leaves;
}
