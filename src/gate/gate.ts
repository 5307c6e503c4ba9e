import type { ZodType } from "zod";
import { type Approvals, openDesk } from "./approvals/desk.ts";
import { type ApproverCondition, Eligibility } from "./approvals/eligibility.ts";
import { Herald } from "./approvals/herald.ts";
import type { Call } from "./call.ts";
import type { Attempt } from "./describe.ts";
import { type EraseFilter, erase } from "./erase.ts";
import type { Guard } from "./guard.ts";
import { type Halt, type HaltOrder, listHalts, order } from "./halts.ts";
import { HeadKeeper } from "./head.ts";
import type { Setup } from "./judge.ts";
import { type Allowance, allowance } from "./limits/bill.ts";
import { assertUsable, DEFAULT_TIMEOUT_MS, type GateOptions } from "./options.ts";
import { Outer, type OuterAdmission, type OuterAttempt } from "./outer.ts";
import { type Admission, Path } from "./path.ts";
import { type Preview, type PreviewAttempt, preview } from "./preview.ts";
import { Recorder } from "./record.ts";
import { bindTool, type Tool, type ToolOptions } from "./tool.ts";
import { ruleName } from "./tool-name.ts";
import { Writer } from "./writer.ts";

/** The path in parts, for adapters. */
export interface BoundTool {
  /** Admits the call, hands `execute` the snapshot, and settles. */
  run<T>(
    args: unknown,
    attempt: Attempt,
    execute: (call: Call, token: Admission["token"]) => T,
  ): Promise<Awaited<T>>;
  /** Throws unless the call may start now. The adapter then runs it, and settles. */
  admit(args: unknown, attempt: Attempt): Promise<Admission>;
  /** The same, in front of a tool that may parse its own input or hold a `wrap` of this gate. */
  admitOuter(args: unknown, attempt: OuterAttempt): Promise<OuterAdmission>;
  preview(args: unknown, attempt: PreviewAttempt): Promise<Preview>;
  /** For a framework's own pause: a preview that opens the request, if the call needs one. */
  prepare(args: unknown, attempt: Attempt): Promise<Preview>;
  /** The same, for a call that `admitOuter` will admit. */
  prepareOuter(args: unknown, attempt: OuterAttempt): Promise<Preview>;
  /** False if no call can have a request, or if one that has blocks until it is decided. */
  readonly canPause: boolean;
  /** False if no guard would ask about this tool as things stand, so that `prepare` can be saved. */
  readonly mayAsk: boolean;
  /** Whether a call paused at `attempt.continues`, and has not carried on since. */
  canContinue(attempt: OuterAttempt): Promise<boolean>;
}

export interface Gate<Context = unknown> {
  /** Guards an `execute` function. A Zod schema gives its input a type. */
  wrap<Input, Rest extends unknown[], Result>(
    execute: (input: Input, ...rest: Rest) => Result,
    options: ToolOptions<Awaited<Result>> & { schema: ZodType<Input> },
  ): (input: Input, ...rest: Rest) => Promise<Awaited<Result>>;
  /** Guards an `execute` function, and keeps its types. */
  wrap<Args extends unknown[], Result>(
    execute: (...args: Args) => Result,
    options: ToolOptions<Awaited<Result>>,
  ): (...args: Args) => Promise<Awaited<Result>>;
  bind(options: ToolOptions): BoundTool;
  /** What the gate would decide. Nothing is recorded, reported or spent. */
  preview(call: Call & { context?: Context }): Promise<Preview>;
  readonly approvals: Approvals;
  /** What is left of each limit that applies to such a call. */
  limits(call?: Partial<Call>): Promise<Allowance[]>;
  /** Stops matching calls in every process. False if that very halt is in force already. */
  halt(order?: HaltOrder): Promise<boolean>;
  /** Lifts the halt with exactly this scope. False if there is none. */
  resume(order?: HaltOrder): Promise<boolean>;
  halts(): Promise<Halt[]>;
  /** Erases the details of matching receipts, and returns how many. The log still verifies. */
  erase(filter: EraseFilter): Promise<number>;
  /** Waits until every outcome so far is on disk, as before a serverless function freezes. */
  flush(): Promise<void>;
  /** Gives running calls `timeoutMs` to finish, flushes, then closes the store. */
  close(): Promise<void>;
}

export function openGate<Context = unknown>(
  guards: readonly Guard[],
  options: GateOptions<Context> = {},
  approverMeets: ApproverCondition = () => false,
): Gate<Context> {
  assertUsable(guards, options);
  const chain = [...guards];
  const { store, signer, trustedKeys = [], facts, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  const writer =
    store && signer && new Writer(store, new HeadKeeper(signer, trustedKeys), timeoutMs);
  const herald: Herald | undefined =
    options.onApproval && new Herald(options.onApproval, (id) => approvals.get(id), timeoutMs);
  const { identify, signal, onDecision, approvalWaitMs, clock = () => Date.now() } = options;
  const recorder = writer && new Recorder(writer, herald);
  const setup: Setup = {
    guards: chain,
    recorder,
    identify,
    signal,
    onDecision,
    approvalWaitMs,
    timeoutMs,
    clock,
    preview: false,
  };
  const path = new Path(setup);
  const outer = new Outer(path, writer);
  /** By name, so that a preview parses arguments as the real call would. */
  const tools = new Map<string, Tool>();

  const register = (toolOptions: ToolOptions): Tool => {
    const tool = bindTool(toolOptions, chain, facts);
    tools.set(ruleName(tool.tool), tool);
    return tool;
  };
  const needWriter = (): Writer => {
    if (!writer) throw new TypeError("This gate has no store. Pass store and signer to guard()");
    return writer;
  };

  const approvals = openDesk(needWriter, new Eligibility(approverMeets), herald);

  return {
    wrap(execute: (...args: unknown[]) => unknown, toolOptions: ToolOptions) {
      if (typeof execute !== "function")
        throw new TypeError("wrap() takes the execute function first");
      const tool = register(toolOptions);
      outer.noteWrap(tool);
      return function (this: unknown, ...args: unknown[]) {
        const attempt = { context: args[1], signal: signalIn(args[2]) ?? signalIn(args[1]) };
        return outer.run(tool, args[0], attempt, () => execute.apply(this, args));
      };
    },

    bind(toolOptions) {
      const tool = register(toolOptions);
      return {
        run: (args, attempt, execute) => path.run(tool, args, attempt, execute),
        admit: (args, attempt) => path.admit(tool, args, attempt),
        admitOuter: (args, attempt) => outer.admit(tool, args, attempt),
        preview: (args, attempt) => preview(tool, args, attempt, setup),
        prepare: (args, attempt) => path.prepare(tool, args, attempt),
        prepareOuter: (args, attempt) => outer.prepare(tool, args, attempt),
        get canPause() {
          return !!writer && !(outer.waitMsOf(tool) ?? approvalWaitMs);
        },
        get mayAsk() {
          return chain.some(
            (each) => each.enforces !== false && (each.mayAsk?.(tool.tool) ?? true),
          );
        },
        canContinue: async (attempt) => (await outer.keyAt(attempt)) !== undefined,
      };
    },

    async preview({ tool: name, args, provider, capability, ...attempt }) {
      const tool = tools.get(ruleName(name)) ?? bindTool({ tool: name }, chain, facts);
      const target = {
        provider: provider ?? tool.provider,
        capability: capability ?? tool.capability,
      };
      // With no context for the host's callbacks, the call states its own identity.
      const callbacks = attempt.context === undefined && { identify: undefined, signal: undefined };
      return preview({ ...tool, ...target }, args, attempt, { ...setup, ...callbacks });
    },

    approvals,

    async limits(call = {}) {
      const limits = chain.flatMap((each) => each.limits?.(call, clock()) ?? []);
      return needWriter().rehearse((commit) =>
        Promise.all(limits.map((limit) => allowance(commit, limit, call.tenant))),
      );
    },

    halt: async (given = {}) => order(needWriter(), "halt", given),
    resume: async (given = {}) => order(needWriter(), "resume", given),
    halts: async () => needWriter().rehearse(listHalts),

    erase: async (filter) => erase(needWriter(), filter),

    async flush() {
      await writer?.flush();
      await herald?.flush();
    },

    async close() {
      await path.close();
      await herald?.close();
      await writer?.close();
    },
  };
}

/** Frameworks pass their abort signal beside the input, under one of two names. */
function signalIn(argument: unknown): AbortSignal | undefined {
  if (typeof argument !== "object" || argument === null) return undefined;
  const { signal, abortSignal } = argument as Record<string, unknown>;
  const found = signal ?? abortSignal;
  return found instanceof AbortSignal ? found : undefined;
}
