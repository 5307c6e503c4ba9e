// Lowers comparisons, so that unlike kinds are an error and tool names are respelt.
import type { ASTNode } from "@marcbachmann/cel-js";
import { ruleName } from "../../gate/tool-name.ts";
import type { Reads } from "./reads.ts";
import { splitAccess, staticKind, stringOf } from "./syntax.ts";
import type { Kind } from "./values.ts";

const SCALARS = new Set<Kind | undefined>(["string", "number", "bool"]);

export class Comparisons {
  constructor(
    private readonly reads: Reads,
    private readonly expression: (node: ASTNode, kind?: Kind) => string,
  ) {}

  ordering(operator: string, [left, right]: [ASTNode, ASTNode]): string {
    const kind = staticKind(left) ?? staticKind(right);
    // Rounding a huge integer cannot carry it across a bound that is small enough to be exact.
    const bound = right.op === "value" && kind === "number" ? Number(right.args) : Number.NaN;
    if (Number.isSafeInteger(bound) && this.reads.isFlat(left) && !this.reads.isTool(left)) {
      const { base, steps } = splitAccess(left);
      this.reads.note(left, { kind });
      return `(${this.reads.input([String(base.args), ...steps], kind, true)} ${operator} ${bound}.0)`;
    }
    if (SCALARS.has(kind)) {
      return `(${this.expression(left, kind)} ${operator} ${this.expression(right, kind)})`;
    }
    const operands = [left, right].map((operand) =>
      this.expression(operand, kind === "timestamp" ? kind : undefined),
    );
    return `(_order(${operands}) ${operator} 0)`;
  }

  equality(left: ASTNode, right: ASTNode): string {
    if (this.reads.isTool(left)) return `(${this.tool()} == ${this.toolName(right)})`;
    if (this.reads.isTool(right)) return this.equality(right, left);
    const kinds = [staticKind(left), staticKind(right)];
    if (kinds.includes("null")) {
      const other = kinds[0] === "null" ? right : left;
      // Only here does an absent tenant count as null: it must not equal a null that a model sent.
      if (other.op === "id" && this.reads.isFlat(other))
        return `!${this.reads.input([other.args], "presence")}`;
      return `(dyn(${this.expression(other)}) == null)`;
    }
    const kind = kinds[0] ?? kinds[1];
    const [a, b] = [this.#operand(left, right, kind), this.#operand(right, left, kind)];
    const isChecked = (node: ASTNode): boolean => this.reads.isFlat(node) || node.op === "value";
    const isPlain = kind === "other" || (SCALARS.has(kind) && isChecked(left) && isChecked(right));
    return isPlain ? `(${a} == ${b})` : `_same(${a}, ${b})`;
  }

  membership(value: ASTNode, container: ASTNode): string {
    if (this.reads.isTool(value))
      return `_among(${this.tool()}, _toolNames(${this.expression(container)}))`;
    if (container.op !== "list") {
      const path = this.reads.pathOf(container);
      const key = stringOf(value);
      if (path && key !== undefined && path.length === 1 && path[0] === "args") {
        this.reads.uses.push({ path: [...path, key], kind: "presence" });
      }
      return `_among(${this.expression(value)}, ${this.expression(container)})`;
    }
    const kinds = container.args.map(staticKind);
    const kind = kinds.find((item) => item !== "null");
    const items = container.args.map((item, i) =>
      this.#operand(item, value, kinds[i] === "null" ? undefined : kind),
    );
    const isPlain =
      SCALARS.has(kind) &&
      this.reads.isFlat(value) &&
      container.args.every((item) => item.op === "value" && item.args !== null);
    const needle = this.expression(value, kinds.includes("null") ? undefined : kind);
    return isPlain ? `(${needle} in [${items}])` : `_among(${needle}, [${items}])`;
  }

  #operand(node: ASTNode, other: ASTNode, kind?: Kind): string {
    const literal = stringOf(node);
    if (literal !== undefined) this.reads.note(other, { literals: [literal] });
    return this.expression(node, kind === "other" ? undefined : kind);
  }

  tool(): string {
    return this.reads.input(["tool"], "string");
  }

  /** What is compared with `tool` is respelt as tool names are. */
  toolName(node: ASTNode): string {
    const literal = stringOf(node);
    return literal === undefined
      ? `_toolNames(${this.expression(node, "string")})`
      : JSON.stringify(ruleName(literal));
  }
}
