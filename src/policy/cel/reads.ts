// What an expression reads of a call: its flat variables, and each mention of a field.
import type { ASTNode } from "@marcbachmann/cel-js";
import type { Native } from "./native.ts";
import { splitAccess } from "./syntax.ts";
import type { Kind, Wanted } from "./values.ts";

/** A flat variable, and the field that it stands for. */
export interface Input {
  name: string;
  path: (string | number)[];
  /** "presence" is the answer of `has()`. */
  kind?: Kind | "presence";
  /** A number that may be rounded to a double, which the evaluator compares without a look-up. */
  isDouble: boolean;
}

/** Stands in a path for any item of a list or map. */
export const EACH = Symbol("each");
export type FieldPath = (string | number | typeof EACH)[];

/** One mention of a field, to be checked against a schema. */
export interface Use {
  path: FieldPath;
  kind?: Wanted | "presence";
  /** The strings that it is compared with. */
  literals?: string[];
}

export class Reads {
  readonly inputs: Input[] = [];
  readonly uses: Use[] = [];
  readonly natives: Native[] = [];
  readsSession = false;
  /** The variables of the enclosing loops, innermost first, with what each ranges over. */
  readonly loops: { variable: string; path?: FieldPath }[] = [];

  constructor(readonly variables: readonly string[]) {}

  input(path: Input["path"], kind: Input["kind"], isDouble = false): string {
    const key = JSON.stringify(path);
    let input = this.inputs.find(
      (other) =>
        other.kind === kind && other.isDouble === isDouble && JSON.stringify(other.path) === key,
    );
    if (!input) {
      input = { name: `v${this.inputs.length}`, path, kind, isDouble };
      this.inputs.push(input);
    }
    return input.name;
  }

  note(node: ASTNode, use: Omit<Use, "path">): void {
    const path = this.pathOf(node);
    if (path) this.uses.push({ path, ...use });
  }

  /** Where in the call's data an expression points, seen through loop variables and filters. */
  pathOf(node: ASTNode): FieldPath | undefined {
    const { base, steps } = splitAccess(node);
    let start: FieldPath | undefined;
    if (this.isFlat(base)) start = [String(base.args)];
    else if (base.op === "id") start = this.loopOf(base)?.path;
    else if (base.op === "rcall" && base.args[0] === "filter") start = this.pathOf(base.args[1]);
    else if (base.op === "[]") start = this.pathOf(base.args[0])?.concat([EACH]);
    return start && [...start, ...steps];
  }

  isFlat(node: ASTNode): boolean {
    const { base } = splitAccess(node);
    return base.op === "id" && !this.loopOf(base) && this.variables.includes(base.args);
  }

  isTool(node: ASTNode | undefined): boolean {
    return node?.op === "id" && node.args === "tool" && this.isFlat(node);
  }

  loopOf(node: ASTNode): { path?: FieldPath } | undefined {
    return this.loops.find(({ variable }) => variable === node.args);
  }
}
