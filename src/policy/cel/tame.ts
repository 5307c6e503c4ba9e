// The evaluator has no options for these costs, so this reaches into it. Check it at each upgrade.
import type { ASTNode } from "@marcbachmann/cel-js";
import { charge } from "./meter.ts";
import { descendants } from "./syntax.ts";

const STEPS_PER_ERROR = 16;

interface Evaluator {
  debugType(value: unknown): unknown;
  debugTypeDeep(value: unknown): unknown;
  tryEval(node: unknown, context: unknown): unknown;
}

type Evaluate = (evaluator: Evaluator, node: unknown, context: unknown) => unknown;

/** `ast` must have an environment, and so an evaluator, to itself. */
export function tame(ast: ASTNode, loops: boolean): void {
  // It would scan the source for each error that it raises, to quote it.
  for (const node of descendants(ast)) Object.defineProperty(node, "input", { value: "" });

  const root = ast as unknown as { evaluate: Evaluate };
  const { evaluate } = root;
  root.evaluate = (evaluator, node, context) => {
    root.evaluate = evaluate;
    // It would name, and keep for ever, a type for each nesting of lists and objects that it meets.
    evaluator.debugTypeDeep = evaluator.debugType;
    if (loops) chargeErrors(evaluator);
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
