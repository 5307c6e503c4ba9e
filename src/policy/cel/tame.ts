// The evaluator has no options for these costs, so this reaches into it. Check it at each upgrade.
import type { ASTNode } from "@marcbachmann/cel-js";
import { untypedHelpers } from "./environment.ts";
import { charge } from "./meter.ts";
import { descendants } from "./syntax.ts";

const STEPS_PER_ERROR = 16;

interface Evaluator {
  debugType(value: unknown): unknown;
  debugTypeDeep(value: unknown): unknown;
  tryEval(node: unknown, context: unknown): unknown;
}

type Evaluate = (evaluator: Evaluator, node: unknown, context: unknown) => unknown;

const tamed = new WeakSet<Evaluator>();

/** Conditions that share an environment, and so an evaluator, must agree on `loops`. */
export function tame(ast: ASTNode, loops: boolean): void {
  for (const node of descendants(ast)) {
    // It would scan the source for each error that it raises, to quote it.
    Object.defineProperty(node, "input", { value: "" });
    // It would match the kinds of the arguments to a signature that takes any, at each call.
    const helper = node.op === "call" && untypedHelpers.get(node.args[0]);
    if (helper) Object.assign(node, { handle: (args: never[]) => helper(...args) });
  }

  const root = ast as unknown as { evaluate: Evaluate };
  const { evaluate } = root;
  root.evaluate = (evaluator, node, context) => {
    root.evaluate = evaluate;
    // It would name, and keep for ever, a type for each nesting of lists and objects that it meets.
    evaluator.debugTypeDeep = evaluator.debugType;
    if (loops && !tamed.has(evaluator)) chargeErrors(evaluator);
    tamed.add(evaluator);
    return root.evaluate(evaluator, node, context);
  };
}

/** A loop goes on after an error, which costs far more than a round without one. */
function chargeErrors(evaluator: Evaluator): void {
  const { tryEval } = evaluator;
  evaluator.tryEval = (node, context) => {
    const result = tryEval.call(evaluator, node, context);
    if (result instanceof Error) charge(STEPS_PER_ERROR);
    return result;
  };
}
