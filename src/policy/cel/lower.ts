// Rewrites a condition as CEL that is stricter and faster, and has the same answer where it has one.
//
// Each field, such as `args.amount`, becomes a flat variable that is set only when the data has the
// kind that the condition expects. A wrong kind is then an error, which `&&` and `||` treat as CEL
// says. What cannot be flattened goes through the helpers in environment.ts.
import type { ASTNode } from "@marcbachmann/cel-js";
import { zoneOffset } from "../../gate/time.ts";
import { Comparisons } from "./compare.ts";
import { environment } from "./environment.ts";
import { ADDED, FUNCTIONS, LOOPS, METHODS, type Signature, TYPE_NAMES } from "./functions.ts";
import { CHARACTERS_PER_STEP } from "./meter.ts";
import { type Dialect, type Lowerer, lowererFor, type Native } from "./native.ts";
import { EACH, type Input, Reads, type Use } from "./reads.ts";
import {
  ConditionError,
  descendants,
  sourceOf,
  splitAccess,
  staticKind,
  stringOf,
} from "./syntax.ts";
import { compilePattern } from "./text.ts";
import { fits, type Kind, nameOf, type Wanted } from "./values.ts";

export interface Lowered {
  source: string;
  inputs: Input[];
  uses: Use[];
  natives: Native[];
  readsSession: boolean;
}

export function lower(
  ast: ASTNode,
  variables: readonly string[],
  wanted: Wanted,
  dialect?: Dialect,
): Lowered {
  const reads = new Reads(variables);
  const lowering = new Lowering(reads, wanted, dialect);
  const source =
    wanted === "key" || wanted === "values"
      ? lowering.loosely(ast, wanted)
      : lowering.expression(ast, wanted);
  const { inputs, uses, natives, readsSession } = reads;
  return { source, inputs, uses, natives, readsSession };
}

function expectKind(node: ASTNode, wanted: Wanted | undefined): Kind | undefined {
  const actual = staticKind(node);
  if (!wanted || !actual || fits(actual, wanted)) return actual;
  throw new ConditionError(
    `${sourceOf(node)} is ${nameOf(actual)}, where ${nameOf(wanted)} is needed`,
  );
}

/** Charges for one pass over a parameter that may be long text. */
function weighed(node: ASTNode, lowered: string): string {
  const isShort = (stringOf(node)?.length ?? Number.POSITIVE_INFINITY) <= CHARACTERS_PER_STEP;
  const canBeText = (staticKind(node) ?? "string") === "string";
  return isShort || !canBeText || lowered.startsWith("_weigh(")
    ? lowered
    : `_weighText(${lowered})`;
}

class Lowering {
  readonly #compare: Comparisons;
  readonly #lowerer: Lowerer;

  constructor(
    private readonly reads: Reads,
    private readonly wanted: Wanted,
    private readonly dialect?: Dialect,
  ) {
    this.#lowerer = lowererFor(reads, (node, kind) => this.expression(node, kind));
    this.#compare = new Comparisons(reads, (node, kind) => this.expression(node, kind));
  }

  /** For a place that takes several kinds. */
  loosely(node: ASTNode, kind: Wanted): string {
    expectKind(node, kind);
    this.reads.note(node, { kind });
    return this.expression(node);
  }

  expression(node: ASTNode, kind?: Kind): string {
    const actual = expectKind(node, kind);
    const added = this.dialect?.(node, this.#lowerer);
    if (added !== undefined) return added;
    switch (node.op) {
      case "value":
        if (actual === "other") throw new ConditionError("bytes and uint values are not supported");
        if (typeof node.args === "bigint" && node.args >= 2n ** 63n) {
          throw new ConditionError(`${node.args} is too large for an int`);
        }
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
        if (node.args.op === "value" && node.args.args === 2n ** 63n) return `-(${node.args.args})`;
        return `${node.args.op === "value" ? "" : "_finite"}(-(${this.expression(node.args, "number")}))`;
      case "&&":
      case "||":
        return this.#infix(node.op, node.args, "bool");
      case "?:": {
        const [test, ...branches] = node.args;
        const [yes, no] = branches.map((branch) => `dyn(${this.expression(branch, kind)})`);
        return `(${this.expression(test, "bool")} ? ${yes} : ${no})`;
      }
      case "==":
        return this.#compare.equality(...node.args);
      case "!=":
        return `!${this.#compare.equality(...node.args)}`;
      case "in":
        return this.#compare.membership(...node.args);
      case "<":
      case "<=":
      case ">":
      case ">=":
        return this.#compare.ordering(node.op, node.args);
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
        if (isNumber) return `_finite${this.#infix(node.op, node.args, "number")}`;
        return `_add("${node.op}", ${node.args.map((operand) => this.expression(operand, actual))})`;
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

  #field(node: ASTNode, kind?: Kind): string {
    const { base, steps } = splitAccess(node);
    if (this.wanted === "bool" && this.reads.isTool(node)) {
      throw new ConditionError(
        "use tool only with ==, !=, in, startsWith, endsWith or contains, which know its spellings",
      );
    }
    this.reads.note(node, { kind });
    let read: string;
    if (this.reads.isFlat(node)) {
      read = this.reads.input([String(base.args), ...steps], kind);
    } else if (node.op === "." || node.op === "[]") {
      const key = node.op === "." ? JSON.stringify(node.args[1]) : this.expression(node.args[1]);
      read = `_at(${this.expression(node.args[0])}, ${key})`;
    } else if (this.reads.loopOf(node)) {
      read = `each_${node.args}`;
    } else if (TYPE_NAMES.has(String(node.args))) {
      return String(node.args);
    } else {
      const known = this.reads.variables.join(", ");
      throw new ConditionError(
        `there is no variable "${node.args}". Quote it if it is text; the variables are ${known}`,
      );
    }
    const canBeLarge = kind !== "number" && kind !== "bool";
    return this.reads.loops.length > 0 && canBeLarge ? `_weigh(${read})` : read;
  }

  #has([field, ...extra]: ASTNode[]): string {
    if (field?.op !== "." || extra.length > 0) {
      throw new ConditionError("has() takes one field, as in has(args.memo)");
    }
    this.reads.note(field, { kind: "presence" });
    const { base, steps } = splitAccess(field);
    if (this.reads.isFlat(field))
      return this.reads.input([String(base.args), ...steps], "presence");
    return `_has(${this.expression(field.args[0])}, ${JSON.stringify(field.args[1])})`;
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
      const added = [...ADDED.keys()]
        .filter((word) => this.dialect && word.startsWith(".") === (signatures === METHODS))
        .map((word) => word.replace(".", "session."));
      throw new ConditionError(
        `${name}() is not supported. Use one of ${[...signatures.keys(), ...added].join(", ")}`,
      );
    }
    const { params: kinds, optional = 0, helper, literalFrom = kinds.length } = signature;
    if (params.length > kinds.length || params.length < kinds.length - optional) {
      throw new ConditionError(`${name}() has the wrong number of arguments`);
    }
    if (params.slice(literalFrom).some((param) => stringOf(param) === undefined)) {
      throw new ConditionError(`the argument of ${name}() must be text in quotes`);
    }
    const isToolTest = this.reads.isTool(params[0]) && /With$|^contains$/.test(name);
    const [first, ...rest] = params.map((param, i) => {
      if (isToolTest) return i === 0 ? this.#compare.tool() : this.#compare.toolName(param);
      const lowered = this.expression(param, kinds[i]);
      if (kinds[i] === "number") return `_whole(${lowered})`;
      return signature.skims && i === 0 ? lowered : weighed(param, lowered);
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
    const path = this.reads.pathOf(range);
    this.reads.loops.unshift({ variable: variable.args, path: path && [...path, EACH] });
    const parts = body.map((part, i) =>
      this.expression(part, name === "map" && i === body.length - 1 ? undefined : "bool"),
    );
    this.reads.loops.shift();
    return `${source}.${name}(each_${variable.args}, ${parts})`;
  }
}
