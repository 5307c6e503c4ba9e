import type { Agent, AgentOutputType } from "@openai/agents";
import { GuardError } from "../../../gate/errors.ts";
import type { BoundTool, Gate } from "../../../gate/gate.ts";
import type { TellModel } from "../error-function.ts";
import type { ChainUnder } from "../marks.ts";
import { judgedSchema } from "./strict.ts";

export type AnyAgent = Agent<unknown, AgentOutputType>;

export interface GuardAgentOptions {
  readonly tellModel?: Pick<TellModel, "denials">;
  /** Names of tools that no gate can stand in front of, and that may run with no check or receipt. */
  readonly unguarded?: readonly string[];
}

/** One gate over an agent, with the options that came with it. */
export interface Ward extends GuardAgentOptions {
  readonly gate: Pick<Gate, "bind">;
}

export const wardsOf = new WeakMap<object, readonly Ward[]>();

/**
 * Agents that stand for a provider, and how each binds its handoff to gates. Only they know what is
 * sent and with which token, so they ask the gates over them themselves.
 */
export const remoteAgents = new WeakMap<object, ChainUnder>();

/** A tool or a handoff, as the model is shown it. */
export interface Offered {
  readonly name: string;
  readonly parameters?: object;
  readonly strict: boolean;
}

// By content: the SDK builds MCP and sandbox tools anew for each turn.
const bindings = new WeakMap<object, Map<string, BoundTool>>();
const MAX_BINDINGS = 10_000;

export function bind({ gate }: Ward, { name, parameters, strict }: Offered): BoundTool {
  const known = bindings.get(gate) ?? new Map<string, BoundTool>();
  bindings.set(gate, known);
  const key = JSON.stringify([name, strict, parameters]);
  let bound = known.get(key);
  if (!bound) {
    bound = gate.bind({ tool: name, schema: parameters && judgedSchema(parameters, strict) });
    if (known.size >= MAX_BINDINGS) known.clear();
    known.set(key, bound);
  }
  return bound;
}

/** The SDK did not do what we rely on, so we cannot vouch for the run. */
export function missingSeam(what: string): GuardError {
  return new GuardError(
    "guard",
    `guardAgent cannot work with this @openai/agents: ${what}. Use a version that toolwarden supports`,
  );
}
