// What every `guardTools` shares: it puts a front on each tool, in place, so that no reference to a
// tool is left unguarded.
import { findToolwardenError, GuardError, isGateError, type ToolwardenError } from "./errors.ts";
import type { BoundTool, Gate } from "./gate.ts";
import { isIdList } from "./ids.ts";
import { assertKnownKeys } from "./known-keys.ts";
import type { JsonSchema } from "./schema.ts";

export interface GuardToolsOptions {
  /** Names of tools that no gate can stand in front of, and that may run with no check or receipt. */
  readonly unguarded?: readonly string[];
}

/** A framework's tool, as its adapter reads it. */
export interface Candidate {
  readonly name: string;
  readonly tool: object;
  /** The function that runs it, which may be a front already. */
  readonly seam: unknown;
  /** Why no gate can stand in front of it. */
  readonly obstacle?: string;
  schema(): JsonSchema;
  /** The tool's new members, each made by `markFront`. */
  fronts(bound: BoundTool): Record<string, object>;
}

interface Mark {
  readonly own: unknown;
  place?: { gate: unknown; tool: object; name: string };
}

// A registered symbol is shared by every copy of the library.
const FRONT = Symbol.for("toolwarden.front");

const markOf = (member: unknown): Mark | undefined =>
  (member as { [FRONT]?: Mark } | undefined)?.[FRONT];

export function markFront<F extends object>(front: F, own: unknown): F {
  return Object.defineProperty(front, FRONT, { value: { own } satisfies Mark });
}

/** The tool's own member, so that a second front replaces the first and nothing is decided twice. */
export function behindFront<T>(member: T): T {
  const mark = markOf(member);
  return mark ? (mark.own as T) : member;
}

/** Guards every tool, or throws and changes none. */
export function putFronts(
  candidates: readonly Candidate[],
  gate: Pick<Gate, "bind">,
  options: GuardToolsOptions = {},
): void {
  if (typeof gate?.bind !== "function" || typeof gate === "function") {
    throw new TypeError("guardTools takes what guard([...]) returns as its second argument");
  }
  assertKnownKeys("guardTools", options, ["unguarded"]);
  const { unguarded = [] } = options;
  if (!isIdList(unguarded)) throw new TypeError("unguarded must be a list of tool names");

  const plans = new Map<object, { name: string; fronts: Record<string, object> }>();
  for (const { name, tool, seam, obstacle, schema, fronts } of candidates) {
    const refusal = (why: string): GuardError =>
      new GuardError("guard", `The tool "${name}" cannot be guarded: ${why}`);
    if (obstacle) {
      if (unguarded.includes(name)) continue;
      throw refusal(
        `${obstacle}. Remove it, or accept that with guardTools(tools, gate, { unguarded: ["${name}"] })`,
      );
    }
    if (!Object.isExtensible(tool)) throw refusal("it is frozen or sealed. Pass a copy");
    const place = markOf(seam)?.place;
    if (place && place.gate !== gate) {
      throw refusal("another gate guards it. Build the tool anew for each gate");
    }
    const other = plans.get(tool)?.name ?? (place?.tool === tool ? place.name : name);
    if (other !== name) throw refusal(`it is also "${other}". Give each name a copy of its own`);
    plans.set(tool, { name, fronts: fronts(gate.bind({ tool: name, schema: schema() })) });
  }
  for (const [tool, { name, fronts }] of plans) {
    for (const front of Object.values(fronts)) (markOf(front) as Mark).place = { gate, tool, name };
    Object.assign(tool, fronts);
  }
}

/** Our error, if it is one for the host. Bad arguments are for the model to mend. */
export function refusalIn(thrown: unknown): ToolwardenError | undefined {
  const error = findToolwardenError(thrown);
  const isMendable =
    isGateError(error) && error.code === "GUARD_FAILED" && error.failure === "arguments";
  return isMendable ? undefined : error;
}
