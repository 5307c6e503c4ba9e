import type { Commit } from "../commit.ts";
import { ruleName } from "../tool-name.ts";
import { type History, historyOf } from "./history.ts";
import { areTrusted, type Lesson } from "./trust.ts";

/** A tool's name, or a test of names as rules spell them. */
export type Tools = string | ((tool: string) => boolean);

/** What guards of one name have had the gate remember of this tenant, principal and session. */
export interface Session {
  /** How many earlier calls to these tools were allowed, whatever became of them. */
  count(tools: Tools): number;
  /** `count(tools) >= least`. It changes once, so parallel calls seldom make it stale. */
  reaches(tools: Tools, least: number): boolean;
  /** Whether one of these tools has returned a result. */
  succeeded(tools: Tools): boolean;
  has(label: string): boolean;
  /** For each value, whether a result has vouched for exactly that text. */
  trusts(values: readonly string[]): Promise<boolean[]>;
}

/** One guard's look at a session. It keeps what was read, so that the commit can see if it still holds. */
export class Visit implements Session {
  readonly #reads: ((history: History) => boolean)[] = [];

  constructor(
    readonly name: string,
    private readonly rehearsal: Commit,
    private readonly history: History,
    /** Of results that were returned, and are not in the store yet. */
    private readonly lessons: readonly Lesson[],
  ) {}

  count(tools: Tools): number {
    return this.#read((history) => countOf(history, tools));
  }

  reaches(tools: Tools, least: number): boolean {
    return this.#read((history) => countOf(history, tools) >= least);
  }

  succeeded(tools: Tools): boolean {
    const isMeant = testFor(tools);
    return (
      this.lessons.some(({ tool }) => isMeant(tool)) ||
      this.#read(({ succeeded }) => succeeded.some(isMeant))
    );
  }

  has(label: string): boolean {
    return this.#read(({ labels }) => labels.includes(label));
  }

  async trusts(values: readonly string[]): Promise<boolean[]> {
    const stored = await areTrusted(this.rehearsal, this.name, this.history, values);
    return values.map(
      (value, i) => stored[i] || this.lessons.some((lesson) => lesson.values.has(value)),
    );
  }

  /** Whether a parallel call has changed an answer that the guard was given. */
  async isStale(commit: Commit): Promise<boolean> {
    if (this.#reads.length === 0) return false;
    const history = await historyOf(commit, this.name);
    return !this.#reads.every((holds) => holds(history));
  }

  #read<T>(from: (history: History) => T): T {
    const answer = from(this.history);
    this.#reads.push((history) => from(history) === answer);
    return answer;
  }
}

function countOf({ calls }: History, tools: Tools): number {
  const isMeant = testFor(tools);
  return calls.reduce((sum, [tool, n]) => (isMeant(tool) ? sum + n : sum), 0);
}

function testFor(tools: Tools): (tool: string) => boolean {
  if (typeof tools !== "string") return tools;
  const name = ruleName(tools);
  return (tool) => tool === name;
}
