// Lets a policy add words to CEL, which run as functions of the evaluation's scope.
import type { ASTNode } from "@marcbachmann/cel-js";
import { environment } from "./environment.ts";
import type { Scope } from "./expression.ts";
import type { Reads } from "./reads.ts";
import type { Kind } from "./values.ts";

export type Native = (scope: Scope, value: unknown) => unknown;

const TYPES = ["bool", "int", "dyn"] as const;

export interface Lowerer {
  reads: Reads;
  expression(node: ASTNode, kind?: Kind): string;
  /** CEL that calls `run` with the value of `param`. */
  native(type: (typeof TYPES)[number], run: Native, param?: string): string;
}

/** Lowers a node that it knows, and gives nothing for plain CEL. */
export type Dialect = (node: ASTNode, lowerer: Lowerer) => string | undefined;

const IDLE = { natives: [], scope: {} };
// Like the meter, this relies on evaluation being synchronous and never nesting.
let current: { natives: Native[]; scope: Scope } = IDLE;

export function withNatives<T>(natives: Native[], scope: Scope, run: () => T): T {
  current = { natives, scope };
  try {
    return run();
  } finally {
    current = IDLE;
  }
}

for (const type of TYPES) {
  environment.registerFunction(
    `_native_${type}(int, dyn): ${type}`,
    (index: bigint, value: unknown) => current.natives[Number(index)]?.(current.scope, value),
    { async: false },
  );
}

export function lowererFor(reads: Reads, expression: Lowerer["expression"]): Lowerer {
  return {
    reads,
    expression,
    native: (type, run, param = "0") => `_native_${type}(${reads.natives.push(run) - 1}, ${param})`,
  };
}
