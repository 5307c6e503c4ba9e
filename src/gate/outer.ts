// For an adapter that stands in front of a tool which it did not build. That tool may parse its own
// input, and may be a `wrap` of the same gate, which must not decide the same call again.
import { AsyncLocalStorage } from "node:async_hooks";
import type { Attempt } from "./describe.ts";
import type { Admission, Path } from "./path.ts";
import type { ToolSchema } from "./schema.ts";
import { markedFields, Secrets } from "./secrets.ts";
import { isPlain, isUnchanged, snapshot } from "./snapshot.ts";
import type { Tool } from "./tool.ts";
import { ruleName } from "./tool-name.ts";

export interface OuterAttempt extends Attempt {
  /** What the framework made the arguments from. A transform's result need not fit the schema. */
  unparsed?: unknown;
}

export interface OuterAdmission extends Admission {
  /** Runs the tool. One `wrap` inside it may take over this admission, for the same call. */
  enclose<T>(run: () => T): T;
}

/** An admission that is neither settled nor taken over. */
interface Offer {
  readonly admission: Admission;
  readonly tool: Tool;
}

const enclosing = new AsyncLocalStorage<readonly Offer[]>();

export class Outer {
  readonly #open = new WeakSet<Offer>();
  /** By tool. The outer receipt is written before any `wrap` is reached. */
  readonly #wrapSecrets = new Map<string, string[]>();

  constructor(private readonly path: Path) {}

  noteWrap({ tool, schema }: Tool): void {
    const marked = schema ? markedFields(schema.json) : [];
    if (marked.length === 0) return;
    const known = this.#wrapSecrets.get(ruleName(tool)) ?? [];
    this.#wrapSecrets.set(ruleName(tool), [...new Set([...known, ...marked])]);
  }

  async admit(bound: Tool, args: unknown, attempt: OuterAttempt): Promise<OuterAdmission> {
    const marked = this.#wrapSecrets.get(ruleName(bound.tool));
    const tool: Tool = {
      ...bound,
      schema: bound.schema && orUnparsed(bound.schema, attempt.unparsed),
      secrets: marked ? new MoreSecrets(bound.secrets, marked) : bound.secrets,
    };
    const admitted = await this.path.admit(tool, args, attempt);
    const admission: OuterAdmission = {
      ...admitted,
      settle: (outcome) => {
        this.#open.delete(offer);
        admitted.settle(outcome);
      },
      enclose: (run) => enclosing.run([offer, ...(enclosing.getStore() ?? [])], run),
    };
    const offer = { admission, tool };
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
    offer.tool.reference = tool.reference;
    try {
      const result = await execute();
      settle({ status: "ran", result });
      return result;
    } catch (error) {
      settle({ status: "failed", error });
      throw error;
    }
  }
}

/** Another context could mean another principal. */
function isSameTarget({ admission: { call } }: Offer, tool: Tool, { context }: Attempt): boolean {
  return (
    ruleName(tool.tool) === ruleName(call.tool) &&
    tool.provider === call.provider &&
    tool.capability === call.capability &&
    (context === undefined || context === call.context)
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

function orUnparsed(schema: ToolSchema, unparsed: unknown): ToolSchema {
  if (unparsed === undefined) return schema;
  return {
    json: schema.json,
    async parse(args) {
      try {
        return await schema.parse(args);
      } catch {
        await schema.parse(snapshot(unparsed));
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
