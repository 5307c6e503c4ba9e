// What the parts of this adapter tell each other, so that a call is decided once by each gate.
import type { FunctionTool } from "@openai/agents";
import type { Ward } from "./agent/ward.ts";
import type { Chain } from "./chain.ts";

// Registered symbols are shared by the ESM and the CommonJS build.
const CHAIN = Symbol.for("toolwarden.chain");
const CALLER = Symbol.for("toolwarden.caller");

/** Binds a tool to its own gate and to those over the agent that calls it. */
export type ChainUnder = (wards: readonly Ward[]) => Chain;

export interface Caller {
  readonly agent: string;
  readonly wards: readonly Ward[];
}

/** Says that a tool asks every gate itself: only it knows its provider and its token. */
export function markChained(tool: FunctionTool, chainUnder: ChainUnder): void {
  // A copy of the tool, as in a namespace, keeps only the mark on `invoke`.
  for (const target of [tool, tool.invoke]) {
    Object.defineProperty(target, CHAIN, { value: chainUnder });
  }
}

export function chainOf(tool: FunctionTool): ChainUnder | undefined {
  return Reflect.get(tool, CHAIN) ?? Reflect.get(tool.invoke, CHAIN);
}

/** Notes on the SDK's `toolCall` who makes the call, since the SDK would not tell the tool. */
export function noteCaller(toolCall: object, caller: Caller): void {
  Object.defineProperty(toolCall, CALLER, { value: caller, configurable: true });
}

export function callerOf(toolCall: object | undefined): Caller | undefined {
  return toolCall && Reflect.get(toolCall, CALLER);
}
