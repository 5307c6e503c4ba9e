// What a policy adds to CEL: the session, provenance, and its own lists.
import type { ASTNode } from "@marcbachmann/cel-js";
import type { Scope } from "../cel/expression.ts";
import { charge } from "../cel/meter.ts";
import type { Dialect, Lowerer } from "../cel/native.ts";
import { isPlainPath, PLAIN_PATH, within } from "../cel/path.ts";
import { ConditionError, sourceOf, staticKind, stringOf } from "../cel/syntax.ts";
import { kindOf, nameOf, Unevaluable } from "../cel/values.ts";
import { toolPatterns, type ValidDocument } from "../document.ts";
import { lookUp, nameAt } from "../names.ts";
import { ToolSet } from "../tool-set.ts";
import { FINDERS } from "./find.ts";
import type { Recall } from "./recall.ts";

const recallOf = (scope: Scope): Recall => scope.recall as Recall;

type Declared = Pick<ValidDocument, "labels" | "lists">;

/** Without `mayRecall`, a use of the session is refused. */
export function dialectOf(document: Declared, mayRecall: boolean): Dialect {
  return (node, lowerer) => {
    const lowered = recalling(node, lowerer, document);
    if (lowered === undefined) {
      return finding(node, lowerer) ?? placing(node, lowerer) ?? listing(node, lowerer, document);
    }
    if (!mayRecall) {
      throw new ConditionError("the session cannot be read. Move that to the when of a rule");
    }
    lowerer.reads.readsSession = true;
    return lowered;
  };
}

function recalling(
  node: ASTNode,
  { reads, expression, native }: Lowerer,
  { labels = {} }: Declared,
): string | undefined {
  if (node.op === "call" && node.args[0] === "trusted") {
    const value = onlyOne("trusted", node.args[1]);
    const kind = staticKind(value);
    if (kind && kind !== "string" && kind !== "number" && kind !== "list") {
      throw new ConditionError(`trusted() takes text, a number or a list, not ${nameOf(kind)}`);
    }
    const site = { source: sourceOf(value), path: reads.pathOf(value) };
    return native(
      "bool",
      (scope, given) => recallOf(scope).trusted(given, site),
      expression(value),
    );
  }
  if (node.op === "<" || node.op === "<=" || node.op === ">" || node.op === ">=") {
    const [left, right] = node.args;
    const bound = right.op === "value" && typeof right.args === "bigint" ? right.args : undefined;
    const [name, params = []] = methodOf(left, reads) ?? [];
    if (name !== "count" || bound === undefined) return undefined;
    // The exact count goes stale with each parallel call, and a threshold only once.
    const least = Number(bound) + (node.op === ">" || node.op === "<=" ? 1 : 0);
    const tools = toolsOf(name, params);
    const reached = native("bool", (scope) => recallOf(scope).session.reaches(tools, least));
    return node.op.startsWith(">") ? reached : `(!${reached})`;
  }

  const [name, params = []] = methodOf(node, reads) ?? [];
  if (name === "has") {
    const label = stringOf(onlyOne(name, params));
    if (label === undefined) throw new ConditionError("session.has() takes a label in quotes");
    lookUp("labels", labels, label);
    return native("bool", (scope) => recallOf(scope).session.has(label));
  }
  if (name !== "count" && name !== "succeeded") return undefined;
  const tools = toolsOf(name, params);
  return name === "count"
    ? native("int", (scope) => BigInt(recallOf(scope).session.count(tools)))
    : native("bool", (scope) => recallOf(scope).session.succeeded(tools));
}

/** The name and the parameters of `session.name(...)`. */
function methodOf(node: ASTNode, reads: Lowerer["reads"]): [string, ASTNode[]] | undefined {
  if (node.op !== "rcall") return undefined;
  const [name, receiver, params] = node.args;
  const isSession = receiver.op === "id" && receiver.args === "session" && reads.isFlat(receiver);
  return isSession ? [name, params] : undefined;
}

function toolsOf(name: "count" | "succeeded", params: ASTNode[]): (tool: string) => boolean {
  const param = onlyOne(name, params);
  const patterns = toolPatterns.safeParse(
    (param.op === "list" ? param.args : [param]).map(stringOf),
  );
  if (!patterns.success) {
    throw new ConditionError(`session.${name}() takes a tool's name in quotes, a glob, or a list`);
  }
  const tools = new ToolSet(patterns.data, name === "count" ? "restricts" : "grants");
  return (tool) => {
    charge(16);
    return tools.has(tool);
  };
}

function finding(node: ASTNode, { expression, native }: Lowerer): string | undefined {
  if (node.op !== "call") return undefined;
  const [name, params] = node.args;
  const find = FINDERS.get(name);
  if (!find) return undefined;
  const run = (_: Scope, text: unknown): string[] => {
    if (typeof text === "string") return [...new Set(find(text))];
    throw new Unevaluable(`${name}() takes text, not ${nameOf(kindOf(text))}`);
  };
  return native("dyn", run, expression(onlyOne(name, params), "string"));
}

function placing(node: ASTNode, { expression, native }: Lowerer): string | undefined {
  if (node.op !== "call" || node.args[0] !== "within") return undefined;
  const params = node.args[1];
  if (params.length !== 2) throw new ConditionError("within() takes a path and a folder");
  if (params.map(stringOf).some((text) => text !== undefined && !isPlainPath(text))) {
    throw new ConditionError(`within() takes ${PLAIN_PATH}`);
  }
  const operands = params.map((param) => `dyn(${expression(param, "string")})`);
  return native("bool", (_, pair) => within(...(pair as [unknown, unknown])), `[${operands}]`);
}

/** A list may be far longer than a condition, and is searched in constant time. */
function listing(
  node: ASTNode,
  { reads, expression, native }: Lowerer,
  { lists = {} }: Declared,
): string | undefined {
  const isSearch = node.op === "in" && !reads.isTool(node.args[0]);
  const name = nameAt(isSearch ? node.args[1] : node, "lists");
  if (name === undefined) return undefined;
  const items: unknown[] = [...lookUp("lists", lists, name)];
  if (!isSearch) {
    return native("dyn", () => {
      charge(items.length / 8);
      return items;
    });
  }
  const kind = items.length > 0 ? kindOf(items[0]) : undefined;
  const members = new Set(items);
  const isMember = (_: Scope, value: unknown): boolean => {
    if (kind && kindOf(value) !== kind) {
      throw new Unevaluable(`it compares ${nameOf(kindOf(value))} with ${nameOf(kind)}`);
    }
    return members.has(typeof value === "bigint" ? Number(value) : value);
  };
  return native("bool", isMember, expression(node.args[0], kind));
}

function onlyOne(name: string, [first, ...rest]: ASTNode[]): ASTNode {
  if (first && rest.length === 0) return first;
  throw new ConditionError(`${name}() has the wrong number of arguments`);
}
