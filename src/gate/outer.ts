// For an adapter that stands in front of a tool which it did not build. That tool may parse its own
// input, and may be a `wrap` of the same gate, which must not decide the same call again.
import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import type { Commit } from "./commit.ts";
import type { Attempt } from "./describe.ts";
import type { Outcome } from "./guard.ts";
import type { Admission, Path } from "./path.ts";
import type { Preview } from "./preview.ts";
import type { ToolSchema } from "./schema.ts";
import { markedFields, Secrets } from "./secrets.ts";
import { isPlain, isUnchanged, snapshot } from "./snapshot.ts";
import type { Tool } from "./tool.ts";
import { ruleName } from "./tool-name.ts";
import { storeFailure, type Writer } from "./writer.ts";

export interface OuterAttempt extends Attempt {
  /** What the framework made the arguments from. A transform's result need not fit the schema. */
  unparsed?: unknown;
  /** The framework has checked and parsed the arguments, and does not say from what. */
  isParsed?: boolean;
  /** For a framework that hands its tool a copy of the context. */
  isCopyOfContext?(context: unknown): boolean;
  /** What the result of a `wrap` inside means. Nothing, if the adapter will settle it later. */
  outcomeOf?(result: unknown): Outcome | undefined;
  /** The tool may stop half way, and be entered again to carry on. */
  mayPause?: boolean;
  /** The point that it carries on from. One that `pauseAt` never saw makes this a new call. */
  continues?: string;
}

export interface OuterAdmission extends Admission {
  /** Runs the tool. One `wrap` inside it may take over this admission, for the same call. */
  enclose<T>(run: () => T): T;
  /** Lets this call carry on from that point, once, on the charges and the approval that it has. */
  pauseAt(point: string): Promise<void>;
}

/** An admission that is neither settled nor taken over. */
interface Offer {
  readonly admission: Admission;
  readonly tool: Tool;
  readonly attempt: OuterAttempt;
}

const enclosing = new AsyncLocalStorage<readonly Offer[]>();

export class Outer {
  readonly #open = new WeakSet<Offer>();
  /** By tool. The outer receipt is written before any `wrap` is reached. */
  readonly #wrapSecrets = new Map<string, string[]>();
  readonly #wrapWaits = new Map<string, number>();

  constructor(
    private readonly path: Path,
    private readonly writer: Writer | undefined,
  ) {}

  noteWrap({ tool, schema, approvalWaitMs }: Tool): void {
    if (approvalWaitMs !== undefined) this.#wrapWaits.set(ruleName(tool), approvalWaitMs);
    const marked = schema ? markedFields(schema.json) : [];
    if (marked.length === 0) return;
    const known = this.#wrapSecrets.get(ruleName(tool)) ?? [];
    this.#wrapSecrets.set(ruleName(tool), [...new Set([...known, ...marked])]);
  }

  waitMsOf({ tool, approvalWaitMs }: Tool): number | undefined {
    return approvalWaitMs ?? this.#wrapWaits.get(ruleName(tool));
  }

  /** The key of the call that paused at this point. It is ours, and never leaves the store. */
  async keyAt({ continues }: OuterAttempt, isTaken = false): Promise<string | undefined> {
    if (continues === undefined || !this.writer) return undefined;
    const read = async (commit: Commit): Promise<string | undefined> => {
      const row = pausedRow(commit, continues);
      const paused = await commit.state.json<{ key: string }>(row);
      if (paused) commit.state.set(row, undefined);
      return paused?.key;
    };
    if (isTaken) return (await this.writer.commit(read)).value;
    return this.writer.rehearse(read).catch((cause) => Promise.reject(storeFailure(cause)));
  }

  async prepare(bound: Tool, args: unknown, attempt: OuterAttempt): Promise<Preview> {
    const key = await this.keyAt(attempt);
    return this.path.prepare(this.#toolFor(bound, attempt, key), args, { key, ...attempt });
  }

  #toolFor(bound: Tool, attempt: OuterAttempt, key: string | undefined): Tool {
    const marked = this.#wrapSecrets.get(ruleName(bound.tool));
    return {
      ...bound,
      schema: bound.schema && orUnparsed(bound.schema, attempt),
      secrets: marked ? new MoreSecrets(bound.secrets, marked) : bound.secrets,
      approvalWaitMs: this.waitMsOf(bound),
      idempotent: key !== undefined || bound.idempotent,
    };
  }

  async admit(bound: Tool, args: unknown, attempt: OuterAttempt): Promise<OuterAdmission> {
    const key = attempt.mayPause ? ((await this.keyAt(attempt, true)) ?? randomUUID()) : undefined;
    const tool = this.#toolFor(bound, attempt, key);
    const admitted = await this.path.admit(tool, args, { key, ...attempt });
    const admission: OuterAdmission = {
      ...admitted,
      pauseAt: async (point) => {
        if (key === undefined) return;
        await this.writer?.commit((commit) =>
          commit.state.setJson(pausedRow(commit, point), { key }),
        );
      },
      settle: (outcome) => {
        this.#open.delete(offer);
        admitted.settle(outcome);
      },
      enclose: (run) => enclosing.run([offer, ...(enclosing.getStore() ?? [])], run),
    };
    const offer = { admission, tool, attempt };
    this.#open.add(offer);
    return admission;
  }

  /** A `wrap`'s call: under the enclosing admission if that is for the same call, or else its own. */
  run<T>(tool: Tool, input: unknown, attempt: Attempt, execute: () => T): Promise<Awaited<T>> {
    const offer = enclosing.getStore()?.find((each) => this.#open.has(each));
    return offer && isSameTarget(offer, tool, attempt)
      ? this.#takeOver(offer, tool, input, attempt, execute)
      : this.path.run(tool, input, attempt, execute);
  }

  async #takeOver<T>(
    offer: Offer,
    tool: Tool,
    input: unknown,
    attempt: Attempt,
    execute: () => T,
  ): Promise<Awaited<T>> {
    const { call, settle } = offer.admission;
    let isSame = false;
    try {
      const sent = snapshot(input);
      const args = tool.schema ? await tool.schema.parse(sent) : sent;
      isSame = isSameData(args, call.args) && isUnchanged(input, sent);
    } catch {
      // The path below refuses it, with a receipt.
    }
    const isAborted = call.signal?.aborted || attempt.signal?.aborted;
    if (!isSame || isAborted || !this.#open.delete(offer)) {
      return await this.path.run(tool, input, attempt, execute);
    }
    const { outcomeOf = (result): Outcome => ({ status: "ran", result }) } = offer.attempt;
    try {
      const result = await execute();
      offer.tool.reference = tool.reference?.bind(tool, result);
      const outcome = outcomeOf(result);
      if (outcome) settle(outcome);
      return result;
    } catch (error) {
      settle({ status: "failed", error });
      throw error;
    }
  }
}

function pausedRow(commit: Commit, point: string): string {
  return `paused/${commit.keyedHash(point)}`;
}

/** Another context could mean another principal. */
function isSameTarget({ admission, attempt }: Offer, tool: Tool, { context }: Attempt): boolean {
  const { call } = admission;
  return (
    ruleName(tool.tool) === ruleName(call.tool) &&
    tool.provider === call.provider &&
    tool.capability === call.capability &&
    (context === undefined || context === call.context || !!attempt.isCopyOfContext?.(context))
  );
}

/** A null field equals a missing one: strict mode spells the one as the other. */
function isSameData(one: unknown, other: unknown): boolean {
  if (Array.isArray(one) && Array.isArray(other)) {
    return one.length === other.length && one.every((item, i) => isSameData(item, other[i]));
  }
  if (!isPlain(one) || !isPlain(other)) return isUnchanged(one, other);
  return Object.keys({ ...one, ...other }).every((key) =>
    isSameData(one[key] ?? null, other[key] ?? null),
  );
}

function orUnparsed(schema: ToolSchema, { unparsed, isParsed }: OuterAttempt): ToolSchema {
  if (unparsed === undefined && !isParsed) return schema;
  return {
    json: schema.json,
    async parse(args) {
      try {
        return await schema.parse(args);
      } catch {
        if (!isParsed) await schema.parse(snapshot(unparsed));
        return args;
      }
    },
  };
}

class MoreSecrets extends Secrets {
  constructor(
    private readonly others: Secrets,
    names: readonly string[],
  ) {
    super(names);
  }

  override has(field: string): boolean {
    return this.others.has(field) || super.has(field);
  }
}
