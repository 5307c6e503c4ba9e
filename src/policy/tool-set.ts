import { ruleName } from "../gate/tool-name.ts";

/** The tools that a rule is about: names and globs, in the spelling of `ruleName`. */
export class ToolSet {
  readonly names: string[];
  readonly globs: string[];
  readonly #pattern?: RegExp;

  constructor(patterns: string | string[]) {
    const all = [patterns].flat().map(ruleName);
    this.names = all.filter((pattern) => !pattern.includes("*"));
    this.globs = all.filter((pattern) => pattern.includes("*"));
    // A respelt name holds nothing else that is special in a regular expression.
    const alternatives = this.globs.map((glob) => glob.replace(/\*+/g, ".*"));
    if (alternatives.length > 0) this.#pattern = new RegExp(`^(?:${alternatives.join("|")})$`);
  }

  has(tool: string): boolean {
    return this.names.includes(tool) || (this.#pattern?.test(tool) ?? false);
  }

  /** Whether it covers no tool but these. */
  isWithin(tools: ReadonlySet<string> | undefined): boolean {
    return this.globs.length === 0 && this.names.every((name) => tools?.has(name));
  }
}
