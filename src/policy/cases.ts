// Runs the `tests` of a policy file, each case on a gate of its own.
import { VoteRefusedError } from "../gate/errors.ts";
import type { Guard } from "../gate/guard.ts";
import { parseDuration } from "../gate/time.ts";
import type { CaseDocument, Step } from "./case-document.ts";
import type { CompiledPolicy } from "./compile.ts";
import { locate, type Origin, type Place, type Problem } from "./error.ts";
import { groundsOf, type Played, Stage } from "./stage.ts";

/** A Monday noon. It is fixed, so that a case has one answer whenever it runs. */
const START = "2030-01-07T12:00:00Z";

interface Miss {
  expected: string;
  actual: string;
  why: string;
}

export interface CaseFailure extends Problem, Miss {
  case: string;
  /** From 1, in a sequence. */
  step?: number;
}

export interface CaseReport {
  cases: number;
  failures: CaseFailure[];
  /** The rules that match no call of any case, and the limits that apply to none. */
  untouched: Problem[];
}

export async function runCases(
  policy: CompiledPolicy,
  guard: Guard,
  origin?: Origin,
): Promise<CaseReport> {
  const { document } = policy;
  const { tests = [] } = document;
  const touched = new Set<string>();
  const failures: CaseFailure[] = [];

  for (const [i, test] of tests.entries()) {
    const stage = new Stage(policy, guard, Date.parse(test.time ?? START));
    try {
      for (const [j, step] of stepsOf(test).entries()) {
        const miss = await take(step, stage, touched);
        if (!miss) continue;
        const number = test.steps ? j + 1 : undefined;
        const place: Place = test.steps ? ["tests", i, "steps", j] : ["tests", i];
        const name = `case ${JSON.stringify(test.name)}${number ? `, step ${number}` : ""}`;
        const message = `${name}: expected ${miss.expected}, got ${miss.actual}: ${miss.why}`;
        const problem = locate(document, origin, [...place, "expect"], message);
        failures.push({ ...problem, case: test.name, step: number, ...miss });
        // Later steps would start from a state that nobody meant.
        break;
      }
    } finally {
      await stage.close();
    }
  }

  const untouched = (["rules", "limits"] as const).flatMap((section) =>
    (document[section] ?? []).flatMap(({ id }, i) =>
      touched.has(id) ? [] : locate(document, origin, [section, i], "no case touches it"),
    ),
  );
  return { cases: tests.length, failures, untouched };
}

function stepsOf({ steps, time: _, ...shared }: CaseDocument): Step[] {
  return (steps ?? [{}]).map((step) => ({ ...shared, ...step }) as Step);
}

async function take(step: Step, stage: Stage, touched: Set<string>): Promise<Miss | undefined> {
  stage.now = step.time ? Date.parse(step.time) : stage.now + (parseDuration(step.after) ?? 0);
  const played = await stage.play(step, step.result);
  const { effect, approval } = played.decision;
  const grounds = groundsOf(played);
  for (const id of grounds) touched.add(id);
  for (const { id, value } of played.answers) if (value === true) touched.add(id);

  if (effect !== step.expect || (step.rule && !grounds.includes(step.rule))) {
    return missOf(`${step.expect}${by(step.rule ? [step.rule] : [])}`, played);
  }
  if (!step.approve || !approval) return undefined;
  const expected = "allow once approved";
  try {
    for (const approver of step.approve) await stage.approve(approval.id, approver);
  } catch (error) {
    if (!(error instanceof VoteRefusedError)) throw error;
    return { expected, actual: "a refused vote", why: error.message };
  }
  const again = await stage.play(step, step.result);
  if (again.decision.effect === "allow") return undefined;
  const miss = missOf(expected, again);
  return again.decision.effect === "ask" ? { ...miss, why: "it needs more votes" } : miss;
}

function missOf(expected: string, played: Played): Miss {
  const { effect, reason = "an allow rule matches, and no rule or limit stops it" } =
    played.decision;
  return { expected, actual: `${effect}${by(groundsOf(played))}`, why: reason };
}

function by(ids: string[]): string {
  return ids.length > 0 ? ` by ${ids.map((id) => JSON.stringify(id)).join(", ")}` : "";
}
