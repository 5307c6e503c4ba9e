// Pauses a run at a call that waits for one of our approvals. The pause allows nothing: the gate
// decides again as the call starts.
import type { FunctionTool, RunContext } from "@openai/agents";
import type { BoundTool } from "../../../gate/gate.ts";
import type { OuterAttempt } from "../../../gate/outer.ts";
import { chainOf } from "../marks.ts";
import { assertFirstResume, retireRequests } from "../resume-once.ts";
import { currentRun, type Run } from "../runs.ts";
import { isFor, pointOf } from "../saved.ts";
import { isAgentTool } from "./agent-tool.ts";
import { type Invoke, isStock, keepStatic, parserOf, readArguments } from "./parse.ts";
import { bind, wardsOf } from "./ward.ts";
import { reporting } from "./watch.ts";

type NeedsApproval = FunctionTool["needsApproval"];

const fronts = new WeakSet<NeedsApproval>();

/** Adds our question to the tool's own, and to any that is assigned later. `invoke` is its own. */
export function coverApproval(tool: FunctionTool, invoke: Invoke): void {
  let front: NeedsApproval;
  const set = (own: NeedsApproval): void => {
    front = fronts.has(own) ? own : frontOf(tool, invoke, own);
  };
  set(tool.needsApproval);
  const property = { get: () => front, set, enumerable: true, configurable: true };
  Object.defineProperty(tool, "needsApproval", property);
}

function frontOf(original: FunctionTool, invoke: Invoke, own: NeedsApproval): NeedsApproval {
  const isFixed = isStock("needsApproval", own);

  async function ask(tool: FunctionTool, context: RunContext, given: unknown, callId?: string) {
    const input = JSON.stringify(given);
    const askOwn = async (): Promise<boolean> => {
      // The SDK parses for it only while `invoke` is its own. A default must not slip by.
      const parser = isFixed ? undefined : await parserOf(invoke);
      const parsed = await parser?.parse(context, input).catch(() => undefined);
      return own.call(tool, context, (parsed ?? given) as never, callId);
    };
    const run = currentRun();
    if (!run?.agent || callId === undefined) return askOwn();
    const call = { agent: run.agent.name, callId };
    if (wasRejected(run, context, call)) return true;

    const wards = wardsOf.get(run.agent) ?? [];
    const chain = chainOf(tool)?.(wards);
    const all = chain?.bound ?? wards.map((ward) => bind(ward, tool));
    const continues = isAgentTool(tool) ? pausedPoint(run, tool, callId) : undefined;
    // A call that carries on has passed its own question before.
    const isOwn = !(await all[0]?.canContinue({ continues })) && Boolean(await askOwn());
    // A resumed call may have a request from a rule that is gone by now.
    const gates = all.filter((bound) => bound.canPause && (bound.mayAsk || isResumed(run)));
    if (gates.length === 0) return isOwn;
    const read = await readArguments(tool, invoke, context, input).catch(() => undefined);
    if (!read) return isOwn; // The model hears of its mistake when the call starts.

    const attempt: OuterAttempt = {
      ...chain?.attempt,
      context,
      agent: wards.length > 0 ? call.agent : undefined,
      signal: run.signal,
      unparsed: chain ? undefined : read.unparsed,
      continues,
    };
    const { approvals, isFree } = await openRequests(gates, read.args, attempt);
    // The requests of an agent's tool may be those of the call that it carries on.
    if (isFree && continues === undefined) await retireRequests(callId);
    if (approvals.length === 0) return isOwn;

    await assertFirstResume(callId, approvals);
    for (let each: Run | undefined = run; each; each = each.outer) {
      each.waits.push({ ...call, approvals, isOwn });
    }
    return true;
  }

  // A copy of the tool shares this function, and may have another name.
  const front: NeedsApproval = function (this: FunctionTool | undefined, ...args) {
    return reporting(() => ask(this ?? original, ...args));
  };
  fronts.add(front);
  keepStatic(own, front);
  return front;
}

/** None if a gate would refuse the call: it does so when the call starts, with a receipt. */
async function openRequests(
  gates: readonly BoundTool[],
  args: unknown,
  attempt: OuterAttempt,
): Promise<{ approvals: string[]; isFree: boolean }> {
  const approvals: string[] = [];
  let isFree = true;
  for (const bound of gates) {
    const { effect, approval } = await bound.prepareOuter(args, attempt);
    if (effect === "deny" || effect === "error") return { approvals: [], isFree: false };
    if (approval) isFree = false;
    if (approval?.status === "pending") approvals.push(approval.id);
  }
  return { approvals, isFree };
}

function isResumed(run: Run | undefined): boolean {
  return run !== undefined && (run.resumed !== undefined || isResumed(run.outer));
}

/** 0.11.4 honours a rejection only while the tool still asks. */
function wasRejected(run: Run, context: RunContext, call: { agent: string; callId: string }) {
  const item = run.resumed?.getInterruptions().find((each) => isFor(each, call));
  if (!item?.name) return false;
  const asked = { toolName: item.name, callId: call.callId, agent: item.agent };
  return context.isToolApproved(asked) === false;
}

function pausedPoint({ resumed }: Run, tool: FunctionTool, callId: string): string | undefined {
  const nested = [...(resumed?._pendingAgentToolRuns ?? [])];
  const [, saved] = nested.find(([key]) => key.endsWith(`:${callId}`)) ?? [];
  return saved && pointOf(tool.name, saved);
}
