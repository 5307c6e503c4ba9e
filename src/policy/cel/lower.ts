// Rewrites a condition as CEL that is stricter and faster, and has the same answer where it has one.
//
// Each field, such as `args.amount`, becomes a flat variable that is set only when the data has the
// kind that the condition expects. A wrong kind is then an error, which `&&` and `||` treat as CEL
// says. What cannot be flattened goes through the helpers in environment.ts.
import type { ASTNode } from "@marcbachmann/cel-js";
import { zoneOffset } from "../../gate/time.ts";
import { ruleName } from "../../gate/tool-name.ts";
import { compilePattern, environment } from "./environment.ts";
import { FUNCTIONS, LOOPS, METHODS, type Signature, TYPE_NAMES } from "./functions.ts";
import {
  ConditionError,
  descendants,
  sourceOf,
  splitAccess,
  staticKind,
  stringOf,
} from "./syntax.ts";
import { fits, type Kind, nameOf, type Wanted } from "./values.ts";

/** A flat variable, and the field that it stands for. */
export interface Input {
  name: string;
  path: (string | number)[];
  /** "presence" is the answer of `has()`. */
  kind?: Kind | "presence";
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

export interface Lowered {
  source: string;
  inputs: Input[];
  uses: Use[];
}

export function lower(ast: ASTNode, variables: readonly string[], wanted: Wanted): Lowered {
  const lowering = new Lowering(variables, wanted);
  const source = wanted === "key" ? lowering.key(ast) : lowering.expression(ast, wanted);
  return { source, inputs: lowering.inputs, uses: lowering.uses };
}

function expectKind(node: ASTNode, wanted: Wanted | undefined): Kind | undefined {
  const actual = staticKind(node);
  if (!wanted || !actual || fits(actual, wanted)) return actual;
  throw new ConditionError(
    `${sourceOf(node)} is ${nameOf(actual)}, where ${nameOf(wanted)} is needed`,
  );
}

const SCALARS = new Set<Kind | undefined>(["string", "number", "bool", "timestamp"]);

class Lowering {
  readonly inputs: Input[] = [];
  readonly uses: Use[] = [];
  /** The variables of the enclosing loops, innermost first, with what each ranges over. */
  readonly #loops: { variable: string; path?: FieldPath }[] = [];

  constructor(
    private readonly variables: readonly string[],
    private readonly wanted: Wanted,
  ) {}

  key(node: ASTNode): string {
    expectKind(node, "key");
    this.#note(node, { kind: "key" });
    return this.expression(node);
  }

  expression(node: ASTNode, kind?: Kind): string {
    const actual = expectKind(node, kind);
    switch (node.op) {
      case "value":
        if (actual === "other") throw new ConditionError("bytes and uint values are not supported");
        return sourceOf(node);
      case "id":
      case ".":
      case "[]":
        return this.#field(node, kind);
      case "list":
        return `[${node.args.map((item) => this.expression(item)).join(", ")}]`;
      case "map":
        return this.#map(node.args);
      case "!_":
        return `!(${this.expression(node.args, "bool")})`;
      case "-_":
        return `-(${this.expression(node.args, "number")})`;
      case "&&":
      case "||":
        return this.#infix(node.op, node.args, "bool");
      case "?:": {
        const [test, ...branches] = node.args;
        const [yes, no] = branches.map((branch) => `dyn(${this.expression(branch, kind)})`);
        return `(${this.expression(test, "bool")} ? ${yes} : ${no})`;
      }
      case "==":
        return this.#equality(...node.args);
      case "!=":
        return `!${this.#equality(...node.args)}`;
      case "in":
        return this.#membership(...node.args);
      case "<":
      case "<=":
      case ">":
      case ">=":
        return this.#ordering(node.op, node.args);
      case "+":
      case "-":
      case "*":
      case "/":
      case "%": {
        const isNumber = (actual ?? kind) === "number";
        if (isNumber && this.wanted === "number") {
          const operands = node.args.map((operand) => this.expression(operand, "number"));
          return `_decimal("${node.op}", ${operands})`;
        }
        const result = this.#infix(node.op, node.args, isNumber ? "number" : actual);
        return isNumber ? `_finite${result}` : result;
      }
      case "call":
        if (node.args[0] === "has") return this.#has(node.args[1]);
        return this.#call(node.args[0], node.args[1], FUNCTIONS);
      case "rcall": {
        const [name, receiver, rest] = node.args;
        if (LOOPS.has(name)) return this.#loop(name, receiver, rest);
        return this.#call(name, [receiver, ...rest], METHODS);
      }
      default:
        throw new ConditionError("optional access is not supported. Use has()");
    }
  }

  #infix(operator: string, operands: ASTNode[], kind?: Kind): string {
    return `(${operands.map((operand) => this.expression(operand, kind)).join(` ${operator} `)})`;
  }

  #ordering(operator: string, [left, right]: [ASTNode, ASTNode]): string {
    const kind = staticKind(left) ?? staticKind(right);
    if (SCALARS.has(kind)) return this.#infix(operator, [left, right], kind);
    return `(_ordered(${this.expression(left)}) ${operator} _ordered(${this.expression(right)}))`;
  }

  #field(node: ASTNode, kind?: Kind): string {
    const { base, steps } = splitAccess(node);
    if (this.wanted === "bool" && this.#isTool(node)) {
      throw new ConditionError(
        "use tool only with ==, !=, in, startsWith, endsWith or contains, which know its spellings",
      );
    }
    this.#note(node, { kind });
    let read: string;
    if (this.#isFlat(node)) {
      read = this.#input([String(base.args), ...steps], kind);
    } else if (node.op === "." || node.op === "[]") {
      const key = node.op === "." ? JSON.stringify(node.args[1]) : this.expression(node.args[1]);
      read = `_at(${this.expression(node.args[0])}, ${key})`;
    } else if (this.#loopOf(node)) {
      read = `each_${node.args}`;
    } else if (TYPE_NAMES.has(String(node.args))) {
      return String(node.args);
    } else {
      const known = this.variables.join(", ");
      throw new ConditionError(
        `there is no variable "${node.args}". Quote it if it is text; the variables are ${known}`,
      );
    }
    const canBeLarge = kind !== "number" && kind !== "bool";
    return this.#loops.length > 0 && canBeLarge ? `_weigh(${read})` : read;
  }

  #has([field, ...extra]: ASTNode[]): string {
    if (field?.op !== "." || extra.length > 0) {
      throw new ConditionError("has() takes one field, as in has(args.memo)");
    }
    this.#note(field, { kind: "presence" });
    const { base, steps } = splitAccess(field);
    if (this.#isFlat(field)) return this.#input([String(base.args), ...steps], "presence");
    return `_has(${this.expression(field.args[0])}, ${JSON.stringify(field.args[1])})`;
  }

  #equality(left: ASTNode, right: ASTNode): string {
    if (this.#isTool(left)) return `(${this.#tool()} == ${this.#toolName(right)})`;
    if (this.#isTool(right)) return this.#equality(right, left);
    const kinds = [staticKind(left), staticKind(right)];
    if (kinds.includes("null")) {
      const other = kinds[0] === "null" ? right : left;
      // Only here does an absent tenant count as null: it must not equal a null that a model sent.
      if (other.op === "id" && this.#isFlat(other))
        return `!${this.#input([other.args], "presence")}`;
      return `(dyn(${this.expression(other)}) == null)`;
    }
    const kind = kinds[0] ?? kinds[1];
    const [a, b] = [this.#operand(left, right, kind), this.#operand(right, left, kind)];
    const isChecked = (node: ASTNode): boolean => this.#isFlat(node) || node.op === "value";
    const isPlain = kind === "other" || (SCALARS.has(kind) && isChecked(left) && isChecked(right));
    return isPlain ? `(${a} == ${b})` : `_same(${a}, ${b})`;
  }

  #membership(value: ASTNode, container: ASTNode): string {
    if (this.#isTool(value))
      return `_among(${this.#tool()}, _toolNames(${this.expression(container)}))`;
    if (container.op !== "list") {
      const path = this.#pathOf(container);
      const key = stringOf(value);
      if (path && key !== undefined && path.length === 1 && path[0] === "args") {
        this.uses.push({ path: [...path, key], kind: "presence" });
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
      this.#isFlat(value) &&
      container.args.every((item) => item.op === "value" && item.args !== null);
    const needle = this.expression(value, kinds.includes("null") ? undefined : kind);
    return isPlain ? `(${needle} in [${items}])` : `_among(${needle}, [${items}])`;
  }

  #operand(node: ASTNode, other: ASTNode, kind?: Kind): string {
    const literal = stringOf(node);
    if (literal !== undefined) this.#note(other, { literals: [literal] });
    return this.expression(node, kind === "other" ? undefined : kind);
  }

  #tool(): string {
    return this.#input(["tool"], "string");
  }

  /** What is compared with `tool` is respelt as tool names are. */
  #toolName(node: ASTNode): string {
    const literal = stringOf(node);
    return literal === undefined
      ? `_toolNames(${this.expression(node, "string")})`
      : JSON.stringify(ruleName(literal));
  }

  #map(entries: [ASTNode, ASTNode][]): string {
    const keys = entries.map(([key]) => stringOf(key));
    if (keys.includes(undefined) || new Set(keys).size < keys.length) {
      throw new ConditionError("the keys of a map must be distinct strings");
    }
    const values = entries.map(([, value]) => this.expression(value));
    return `_map([${entries.map(([key]) => sourceOf(key))}], [${values}])`;
  }

  #call(name: string, params: ASTNode[], signatures: Map<string, Signature>): string {
    const signature = signatures.get(name);
    if (!signature) {
      throw new ConditionError(
        `${name}() is not supported. Use one of ${[...signatures.keys()].join(", ")}`,
      );
    }
    const { params: kinds, optional = 0, helper, literalFrom = kinds.length } = signature;
    if (params.length > kinds.length || params.length < kinds.length - optional) {
      throw new ConditionError(`${name}() has the wrong number of arguments`);
    }
    if (params.slice(literalFrom).some((param) => stringOf(param) === undefined)) {
      throw new ConditionError(`the argument of ${name}() must be text in quotes`);
    }
    const isToolTest = this.#isTool(params[0]) && /With$|^contains$/.test(name);
    const [first, ...rest] = params.map((param, i) => {
      if (isToolTest) return i === 0 ? this.#tool() : this.#toolName(param);
      const lowered = this.expression(param, kinds[i]);
      return kinds[i] === "number" ? `_int(${lowered})` : lowered;
    });
    const text = stringOf(params[1]);
    if (text !== undefined && name === "matches") compilePattern(text);
    if (text !== undefined && name.startsWith("get")) zoneOffset(0, text);

    let lowered = `${helper ?? name}(${[first, ...rest]})`;
    if (name.startsWith("get")) lowered = `_${name}(${first}, ${rest[0] ?? '"+00:00"'})`;
    else if (signatures === METHODS && !helper) lowered = `(${first}).${name}(${rest})`;
    // A malformed date or duration should fail now, not at each call.
    if (params.every((param) => param.op === "value")) environment.evaluate(lowered);
    return lowered;
  }

  #loop(name: string, range: ASTNode, [variable, ...body]: ASTNode[]): string {
    if (variable?.op !== "id")
      throw new ConditionError(`${name}() starts with a name for each item`);
    const size = body.flatMap(descendants).length;
    const source = `_loop(${this.expression(range)}, ${size})`;
    const path = this.#pathOf(range);
    this.#loops.unshift({ variable: variable.args, path: path && [...path, EACH] });
    const parts = body.map((part, i) =>
      this.expression(part, name === "map" && i === body.length - 1 ? undefined : "bool"),
    );
    this.#loops.shift();
    return `${source}.${name}(each_${variable.args}, ${parts})`;
  }

  #input(path: Input["path"], kind: Input["kind"]): string {
    const key = JSON.stringify(path);
    let input = this.inputs.find(
      (other) => other.kind === kind && JSON.stringify(other.path) === key,
    );
    if (!input) {
      input = { name: `v${this.inputs.length}`, path, kind };
      this.inputs.push(input);
    }
    return input.name;
  }

  #note(node: ASTNode, use: Omit<Use, "path">): void {
    const path = this.#pathOf(node);
    if (path) this.uses.push({ path, ...use });
  }

  /** Where in the call's data an expression points, seen through loop variables and filters. */
  #pathOf(node: ASTNode): FieldPath | undefined {
    const { base, steps } = splitAccess(node);
    let start: FieldPath | undefined;
    if (this.#isFlat(base)) start = [String(base.args)];
    else if (base.op === "id") start = this.#loopOf(base)?.path;
    else if (base.op === "rcall" && base.args[0] === "filter") start = this.#pathOf(base.args[1]);
    else if (base.op === "[]") start = this.#pathOf(base.args[0])?.concat([EACH]);
    return start && [...start, ...steps];
  }

  #isFlat(node: ASTNode): boolean {
    const { base } = splitAccess(node);
    return base.op === "id" && !this.#loopOf(base) && this.variables.includes(base.args);
  }

  #isTool(node: ASTNode | undefined): boolean {
    return node?.op === "id" && node.args === "tool" && this.#isFlat(node);
  }

  #loopOf(node: ASTNode): { path?: FieldPath } | undefined {
    return this.#loops.find(({ variable }) => variable === node.args);
  }
}
