// A halt stops calls in every process, because each commit reads the list along with the checkpoint.
import { canonicalJson } from "../log/json.ts";
import type { HaltScope, Receipt } from "../log/receipt.ts";
import type { Call, Principal } from "./call.ts";
import { type Commit, HALTS_KEY } from "./commit.ts";
import type { Refusal } from "./decision.ts";
import { isId } from "./ids.ts";
import { assertKnownKeys } from "./known-keys.ts";
import { checkVia, readPerson, sealRemark } from "./remark.ts";
import { looseName } from "./tool-name.ts";
import type { Writer } from "./writer.ts";

/** A call must match every id that is given. With none, everything is meant. */
export interface HaltOrder extends HaltScope {
  by?: Principal;
  reason?: string;
  via?: string;
}

export interface Halt {
  /** The id of its receipt. */
  id: string;
  scope: HaltScope;
  time?: string;
  by?: string;
  reason?: string;
}

interface Kept extends Pick<Halt, "id" | "scope"> {
  index: number;
}

const SCOPES = ["agent", "tool", "principal", "tenant"] as const;
const MAX_HALTS = 10_000;
let latest: { text?: string; halts: Kept[] } = { halts: [] };

export function haltOn(commit: Commit, call: Call): Refusal | undefined {
  const halts = haltsIn(commit);
  if (halts.length === 0) return undefined;
  const { tool, tenant, agent, principal } = call;
  const halt = firstOn(halts, { tool, tenant, agent, principal: principal?.id });
  if (!halt) return undefined;
  const named = SCOPES.filter((key) => halt.scope[key]).join(" and ");
  const reason = `A halt stops ${named ? `this ${named}` : "every call"}`;
  return { guard: "halt", rules: [halt.id], reason };
}

/** Follows the halts through a log: no call may be allowed while one stands over it. */
export class HaltChecker {
  readonly #standing = new Map<string, Pick<Kept, "id" | "scope">>();

  /** Says what is wrong with the next receipt, if anything. */
  add(receipt: Receipt): string | undefined {
    if (receipt.kind === "halt") this.#standing.set(nameOf(receipt.scope), receipt);
    if (receipt.kind === "resume") this.#standing.delete(nameOf(receipt.scope));
    if (receipt.kind !== "decision" || receipt.effect !== "allow") return undefined;
    const halt = this.#standing.size > 0 ? firstOn(this.#standing.values(), receipt) : undefined;
    return halt && `It allowed a call while the halt ${halt.id} stood over it`;
  }
}

function firstOn<H extends Pick<Kept, "scope">>(
  halts: Iterable<H>,
  call: HaltScope & { tool: string },
): H | undefined {
  const tool = looseName(call.tool);
  const stops = (scope: HaltScope): boolean =>
    (!scope.tenant || scope.tenant === call.tenant) &&
    (!scope.principal || scope.principal === call.principal) &&
    (!scope.tool || looseName(scope.tool) === tool) &&
    // Nothing is handed to an agent that is halted, such as a remote one.
    (!scope.agent || scope.agent === call.agent || looseName(`handoff:${scope.agent}`) === tool);
  for (const halt of halts) if (stops(halt.scope)) return halt;
  return undefined;
}

/** Returns false if that very halt was in force already, or for "resume", was not. */
export async function order(
  writer: Writer,
  kind: "halt" | "resume",
  given: HaltOrder,
): Promise<boolean> {
  assertKnownKeys(`${kind}()`, given, [...SCOPES, "by", "reason", "via"]);
  const { by, reason, via, ...scope } = given;
  for (const [key, id] of Object.entries(scope)) {
    // An id that a program failed to fill in would widen the order to everything.
    if (!isId(id) || id.trim() === "")
      throw new TypeError(`${key} must be an id. Leave it out to mean every ${key}`);
  }
  if (scope.tool?.includes("*")) throw new TypeError("tool must be one tool's name, with no *");
  const person = by === undefined ? undefined : readPerson("by", by);
  const remark = sealRemark(person, reason);
  const fields = { kind, scope, by: person?.id, via: checkVia(via), details: remark.digest };

  const { value } = await writer.commit((commit) => {
    const halts = haltsIn(commit);
    const others = halts.filter((halt) => nameOf(halt.scope) !== nameOf(scope));
    if (others.length < halts.length === (kind === "halt")) return false;
    const receipt = { ...commit.stamp(), ...fields };
    const { index } = commit.append(receipt, remark.text);
    if (kind === "halt") others.push({ id: receipt.id, scope, index });
    if (others.length > MAX_HALTS && Object.keys(scope).length > 0) {
      throw new RangeError(`${MAX_HALTS} halts are in force. Resume some, or halt everything`);
    }
    commit.state.setJson(HALTS_KEY, others);
    return true;
  });
  return value;
}

export async function listHalts(commit: Commit): Promise<Halt[]> {
  const halts = haltsIn(commit);
  const proven = await commit.proven(halts.map(({ index }) => index));
  return halts.map(({ id, scope, index }) => {
    const { receipt, details } = proven.get(index) ?? {};
    const by = receipt?.kind === "halt" ? receipt.by : undefined;
    return { id, scope: { ...scope }, time: receipt?.time, by, reason: details?.comment };
  });
}

function haltsIn({ state }: Commit): Kept[] {
  const text = state.text(HALTS_KEY);
  if (text !== latest.text) latest = { text, halts: JSON.parse(text ?? "[]") };
  return latest.halts;
}

function nameOf(scope: HaltScope): string {
  return canonicalJson({ ...scope, tool: scope.tool && looseName(scope.tool) });
}
