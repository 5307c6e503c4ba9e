// What we add to the SDK's saved state, and what we take out of it. Anyone may have edited it.
import type { RunState, RunToolApprovalItem } from "@openai/agents";
import { z } from "zod";
import { asObject, type JsonObject } from "../../asap/json.ts";
import { canonicalJson, digest } from "../../log/json.ts";
import type { AnyAgent } from "./agent/ward.ts";

export type AnyState = RunState<unknown, AnyAgent>;

const WAITS = z.array(
  z.object({
    agent: z.string(),
    callId: z.string(),
    /** The ids of its requests, one for each gate that asks. */
    approvals: z.array(z.string()),
    /** The tool's own `needsApproval` asks too. */
    isOwn: z.boolean(),
  }),
);

/** A call that paused its run. It only points at requests, and can allow nothing. */
export type Wait = z.infer<typeof WAITS>[number];

const SCRUBBED = { toolwarden: "scrubbed" };
const waitsOfState = new WeakMap<object, readonly Wait[]>();

/** Makes the state save its waits with it. The SDK ignores the key. */
export function keepWaits(state: AnyState, waits: readonly Wait[]): void {
  const isKnown = waitsOfState.has(state);
  waitsOfState.set(state, waits);
  if (isKnown) return;
  const { toJSON } = state;
  const value: typeof toJSON = (...args) => {
    const json = toJSON.apply(state, args);
    const open = openWaits(state);
    return open.length > 0 ? { ...json, toolwarden: open } : json;
  };
  Object.defineProperty(state, "toJSON", { value, writable: true, configurable: true });
}

/**
 * The ids of the requests that a paused run waits for, those of nested agents included.
 * A streamed run must have completed.
 */
export function approvalsOf(result: { readonly state: object }): string[] {
  return [...new Set(openWaits(result.state as AnyState).flatMap((wait) => wait.approvals))];
}

function openWaits(state: AnyState): Wait[] {
  const items = state.getInterruptions();
  return (waitsOfState.get(state) ?? []).filter((wait) => items.some((item) => isFor(item, wait)));
}

export function isFor(
  { agent, rawItem }: RunToolApprovalItem,
  call: Pick<Wait, "agent" | "callId">,
): boolean {
  return agent.name === call.agent && "callId" in rawItem && rawItem.callId === call.callId;
}

/** The state with no context and no answers of the SDK's, at any depth, and its waits. */
export function readSaved(saved: string): { text: string; waits: Wait[] } {
  try {
    const json = JSON.parse(saved);
    return { text: scrub(json), waits: WAITS.parse(json.toolwarden ?? []) };
  } catch {
    // The parser's own message would quote the state.
    throw new TypeError("resumeRun takes what result.state.toString() returned, unchanged");
  }
}

function scrub({ toolwarden: _, context, pendingAgentToolRuns, ...rest }: JsonObject): string {
  const { usage } = asObject(context);
  const nested = Object.entries(asObject(pendingAgentToolRuns)).map(([key, text]) => [
    key,
    scrub(JSON.parse(String(text))),
  ]);
  return JSON.stringify({
    ...rest,
    context: { usage, approvals: {}, approvalInvocations: [], context: SCRUBBED },
    pendingAgentToolRuns: Object.fromEntries(nested),
  });
}

export function isScrubbed(context: unknown): boolean {
  return asObject(context).toolwarden === SCRUBBED.toolwarden;
}

/** Names the exact point at which the agent inside a tool stopped. A deeper run has its own. */
export function pointOf(tool: string, saved: string): string {
  const { context: _, toolwarden: __, pendingAgentToolRuns: ___, ...run } = JSON.parse(saved);
  return digest(canonicalJson({ tool, run }));
}
