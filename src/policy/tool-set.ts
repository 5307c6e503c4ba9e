import { looseName, ruleName } from "../gate/tool-name.ts";

export type Purpose = "grants" | "restricts";

/** The tools that a rule is about: names and globs. */
export class ToolSet {
  readonly names: string[];
  readonly globs: string[];
  readonly #pattern?: RegExp;

  readonly #spell: (tool: string) => string;

  constructor(patterns: string | string[], purpose: Purpose) {
    this.#spell = purpose === "grants" ? ruleName : looseName;
    const all = [patterns].flat().map(this.#spell);
    this.names = all.filter((pattern) => !pattern.includes("*"));
    this.globs = all.filter((pattern) => pattern.includes("*"));
    // A respelt name holds nothing else that is special in a regular expression.
    const alternatives = this.globs.map((glob) => glob.replace(/\*+/g, ".*"));
    if (alternatives.length > 0) this.#pattern = new RegExp(`^(?:${alternatives.join("|")})$`);
  }

  has(tool: string): boolean {
    const name = this.#spell(tool);
    return this.names.includes(name) || (this.#pattern?.test(name) ?? false);
  }

  /** Whether some tool could be in both. They must have the same purpose. */
  overlaps(other: ToolSet): boolean {
    return (
      other.names.some((name) => this.has(name)) ||
      (other.globs.length > 0 && this.names.some((name) => other.has(name))) ||
      this.globs.some((glob) => other.globs.some((theirs) => globsMeet(glob, theirs)))
    );
  }

  /** Whether it covers no tool but these. */
  isWithin(tools: ReadonlySet<string> | undefined): boolean {
    const names = new Set([...(tools ?? [])].map(this.#spell));
    return this.globs.length === 0 && this.names.every((name) => names.has(name));
  }
}

/** Each one's stars can take up the middle of the other, so only their ends can disagree. */
function globsMeet(a: string, b: string): boolean {
  const head = (glob: string): string => glob.slice(0, glob.indexOf("*"));
  const tail = (glob: string): string => glob.slice(glob.lastIndexOf("*") + 1);
  return (
    (head(a).startsWith(head(b)) || head(b).startsWith(head(a))) &&
    (tail(a).endsWith(tail(b)) || tail(b).endsWith(tail(a)))
  );
}

/** Finds what is about a tool without reading every rule, so that binding many tools stays linear. */
export class ToolIndex<T extends { tools: ToolSet }> {
  readonly #named = new Map<string, T[]>();
  readonly #globbed: T[] = [];

  add(item: T): void {
    if (item.tools.globs.length > 0) {
      this.#globbed.push(item);
      return;
    }
    for (const name of new Set(item.tools.names.map(looseName))) {
      const items = this.#named.get(name);
      if (items) items.push(item);
      else this.#named.set(name, [item]);
    }
  }

  /** Those that name the tool come before those that match it by a glob. */
  about(tool: string): T[] {
    const named = this.#named.get(looseName(tool)) ?? [];
    return [...named, ...this.#globbed].filter(({ tools }) => tools.has(tool));
  }
}
