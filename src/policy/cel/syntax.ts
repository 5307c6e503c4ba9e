// What can be told of an expression from its syntax alone.
import type { ASTNode } from "@marcbachmann/cel-js";
import { ADDED, FUNCTIONS, LOOPS, METHODS } from "./functions.ts";
import { type Kind, kindOf } from "./values.ts";

/** A condition that cannot be used. */
export class ConditionError extends Error {}

export function sourceOf(node: ASTNode): string {
  return node.input.slice(node.start, node.end);
}

/** The kind that an expression has whatever the data, if it has one. */
export function staticKind(node: ASTNode): Kind | undefined {
  switch (node.op) {
    case "value":
      return kindOf(node.args);
    case "list":
    case "map":
      return node.op;
    case "call":
      if (node.args[0] === "has") return "bool";
      return FUNCTIONS.get(node.args[0])?.result ?? ADDED.get(node.args[0]);
    case "rcall":
      return (
        LOOPS.get(node.args[0]) ??
        METHODS.get(node.args[0])?.result ??
        ADDED.get(`.${node.args[0]}`)
      );
    case "*":
    case "/":
    case "%":
    case "-_":
      return "number";
    case "+":
    case "-": {
      const kind = staticKind(node.args[0]) ?? staticKind(node.args[1]);
      return kind === "number" || kind === "string" || kind === "list" ? kind : undefined;
    }
    case "?:": {
      const kind = staticKind(node.args[1]);
      return kind === staticKind(node.args[2]) ? kind : undefined;
    }
    case "id":
    case ".":
    case ".?":
    case "[]":
    case "[?]":
      return undefined;
    default:
      return "bool";
  }
}

/** Splits `a.b["c"][0]` into `a` and the steps b, c, 0. */
export function splitAccess(node: ASTNode): { base: ASTNode; steps: (string | number)[] } {
  const steps: (string | number)[] = [];
  let base = node;
  for (;;) {
    const step = stepOf(base);
    if (step === undefined || (base.op !== "." && base.op !== "[]")) return { base, steps };
    steps.unshift(step);
    base = base.args[0];
  }
}

function stepOf(node: ASTNode): string | number | undefined {
  if (node.op === ".") return node.args[1];
  if (node.op !== "[]" || node.args[1].op !== "value") return undefined;
  const key = node.args[1].args;
  if (typeof key === "bigint") return Number(key);
  return typeof key === "string" ? key : undefined;
}

/** The node and all below it. */
export function descendants(node: ASTNode): ASTNode[] {
  const found = [node];
  for (const { op, args } of found) {
    if (op === "value" || op === "id") continue;
    found.push(...([args].flat(3).filter((part) => typeof part === "object") as ASTNode[]));
  }
  return found;
}

export function stringOf(node: ASTNode | undefined): string | undefined {
  return node?.op === "value" && typeof node.args === "string" ? node.args : undefined;
}
