import type { Call } from "../call.ts";
import type { Commit } from "../commit.ts";
import type { Draft } from "../decision.ts";
import type { Guard } from "../guard.ts";
import { ruleName } from "../tool-name.ts";
import type { Writer } from "../writer.ts";
import { historyOf, sessionName } from "./history.ts";
import { type Lesson, learn, MAX_TRUSTED, MAX_TRUSTED_LENGTH, sweep } from "./trust.ts";
import { Visit } from "./visit.ts";

const SWEEP_EVERY_MS = 60_000;
const LEAST_SWEPT = 256;

export function nameFor({ name }: Guard, { tenant, principal, session }: Call): string {
  return sessionName(name, { tenant, principal: principal?.id, session });
}

/** The sessions of one store, with what this process has learnt and not yet written. */
export class Sessions {
  readonly #unwritten = new Map<string, Lesson[]>();
  #nextSweep = 0;

  constructor(private readonly writer: Writer) {}

  visit(guard: Guard, call: Call): Promise<Visit> {
    const name = nameFor(guard, call);
    // Taken first: a lesson that is missing here is in the store by now.
    const lessons = this.#unwritten.get(name) ?? [];
    return this.writer.rehearse(
      async (commit) => new Visit(name, commit, await historyOf(commit, name), lessons),
    );
  }

  /** What a result teaches. It counts from now on, though it is written with the outcome. */
  hear({ answers, call }: Draft, result: unknown): Lesson[] {
    if (call.session === undefined) return [];
    return answers.flatMap(({ guard, verdict }) => {
      if (!verdict.remember) return [];
      const name = nameFor(guard, call);
      const values = vouchedBy(guard, call, result);
      if (!values) return [];
      const lesson = { name, tool: ruleName(call.tool), values };
      this.#unwritten.set(name, [...(this.#unwritten.get(name) ?? []), lesson]);
      return lesson;
    });
  }

  async write(commit: Commit, lessons: readonly Lesson[]): Promise<void> {
    let added = 0;
    for (const lesson of lessons) added += await learn(commit, lesson);
    if (commit.now < this.#nextSweep) return;
    const isMoreLeft = await sweep(commit, LEAST_SWEPT + 2 * added);
    this.#nextSweep = commit.now + (isMoreLeft ? 1 : SWEEP_EVERY_MS);
  }

  written(lessons: readonly Lesson[]): void {
    for (const lesson of lessons) {
      const rest = this.#unwritten.get(lesson.name)?.filter((other) => other !== lesson) ?? [];
      if (rest.length > 0) this.#unwritten.set(lesson.name, rest);
      else this.#unwritten.delete(lesson.name);
    }
  }
}

/** Undefined for a result that reports a failure. A guard that fails here only vouches for nothing. */
function vouchedBy(guard: Guard, call: Call, result: unknown): Set<string> | undefined {
  try {
    // An MCP tool returns its errors.
    if ((result as { isError?: unknown } | undefined)?.isError === true) return undefined;
    const values = (guard.vouch?.(call, result) ?? []).filter(
      (value) => typeof value === "string" && value.length <= MAX_TRUSTED_LENGTH,
    );
    return new Set(values.slice(0, MAX_TRUSTED));
  } catch {
    return new Set();
  }
}
