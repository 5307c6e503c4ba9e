// What an auditor can ask of the log, and which receipts answer.
import { A_DURATION, parseDuration } from "../gate/time.ts";
import { looseName } from "../gate/tool-name.ts";
import type { Effect, Receipt } from "../log/receipt.ts";

export const FACETS = [
  "tool",
  "principal",
  "tenant",
  "agent",
  "session",
  "effect",
  "rule",
  "reference",
] as const;
export type FacetName = (typeof FACETS)[number];
export type Facet = readonly [name: FacetName, value: string];

export const EFFECTS: readonly Effect[] = ["allow", "ask", "deny", "error"];

/** Every field that is given must match. */
export interface AuditFilter extends Partial<Record<Exclude<FacetName, "effect">, string>> {
  /** In epoch milliseconds, from this moment on. */
  from?: number;
  /** In epoch milliseconds, before this moment. */
  to?: number;
  effect?: Effect;
  /** Only calls that were allowed, and of which no outcome is recorded. */
  noOutcome?: boolean;
}

/** A filter as flags or a form give it. An empty field asks for nothing. */
export type FilterText = Partial<Record<FacetName | "from" | "to", string>> & {
  noOutcome?: string | boolean;
};

export class FilterError extends Error {
  constructor(
    readonly field: string,
    problem: string,
  ) {
    super(`${field} ${problem}`);
  }
}

const MAX_VALUE_LENGTH = 2048;
const TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?)(Z|[+-]\d\d:\d\d)?)?$/;
const DAY_MS = 86_400_000;

/** Throws a `FilterError`. A day given as `to` is included whole. */
export function parseFilter(text: FilterText, now: number = Date.now()): AuditFilter {
  const filter: AuditFilter = {};
  for (const name of FACETS) {
    const value = text[name];
    if (!value) continue;
    if (value.length > MAX_VALUE_LENGTH) {
      throw new FilterError(name, `must be an id of up to ${MAX_VALUE_LENGTH} characters`);
    }
    if (name === "effect" && !EFFECTS.includes(value as Effect)) {
      throw new FilterError(name, `must be one of ${EFFECTS.join(", ")}`);
    }
    Object.assign(filter, { [name]: value });
  }
  if (text.from) filter.from = parseTime("from", text.from, now);
  if (text.to) {
    const isDay = /^\d{4}-\d\d-\d\d$/.test(text.to);
    filter.to = parseTime("to", text.to, now) + (isDay ? DAY_MS : 0);
  }
  if (filter.from !== undefined && filter.to !== undefined && filter.from >= filter.to) {
    throw new FilterError("from", "must be earlier than to");
  }
  if (text.noOutcome && text.noOutcome !== "false" && text.noOutcome !== "0") {
    filter.noOutcome = true;
  }
  return filter;
}

/** An ISO 8601 day or time, in UTC unless it has an offset, or a duration that means so long ago. */
export function parseTime(field: string, text: string, now: number = Date.now()): number {
  const ago = parseDuration(text);
  if (ago !== undefined) return now - ago;
  const [, day, time = "00:00", zone = "Z"] = TIME.exec(text) ?? [];
  const ms = Date.parse(`${day}T${time}${zone}`);
  // Date.parse takes February 30 for a day in March.
  if (day && !Number.isNaN(ms) && new Date(day).toISOString().startsWith(day)) return ms;
  throw new FilterError(
    field,
    `must be a day such as 2026-03-01, a time such as 2026-03-01T09:30Z, or how long ago: ${A_DURATION}`,
  );
}

/**
 * The filter values that a receipt answers to by itself, each once. A decision and its outcome are
 * one call, so each also answers to the other's: see `matches`.
 */
export function facetsOf(receipt: Receipt): Facet[] {
  switch (receipt.kind) {
    case "decision": {
      const rules = new Set(receipt.verdicts.flatMap((verdict) => verdict.rules ?? []));
      return [...facetsIn(receipt), ...[...rules].map((rule): Facet => ["rule", rule])];
    }
    case "halt":
    case "resume":
      return facetsIn(receipt.scope);
    case "erasure":
      return [];
    default:
      return facetsIn(receipt);
  }
}

/** The facets that a filter, or a receipt's ids, name. `pay-out` and `pay_out` are one tool. */
export function facetsIn(ids: Partial<Record<FacetName, string>>): Facet[] {
  const facets: Facet[] = [];
  for (const name of FACETS) {
    const value = ids[name];
    if (typeof value === "string") facets.push([name, name === "tool" ? looseName(value) : value]);
  }
  return facets;
}

/** Whether an outcome is due for this receipt. */
export function expectsOutcome(receipt: Receipt): boolean {
  return receipt.kind === "decision" && receipt.effect === "allow";
}

function isInPeriod({ from, to }: AuditFilter, { time }: Receipt): boolean {
  const ms = Date.parse(time);
  return (from === undefined || ms >= from) && (to === undefined || ms < to);
}

/** `partner` is a decision's outcome, or an outcome's decision, if the log has one. */
export function matches(filter: AuditFilter, receipt: Receipt, partner?: Receipt): boolean {
  if (!isInPeriod(filter, receipt)) return false;
  if (filter.noOutcome && (partner || !expectsOutcome(receipt))) return false;
  const wanted = facetsIn(filter);
  if (wanted.length === 0) return true;
  const own = partner ? [...facetsOf(receipt), ...facetsOf(partner)] : facetsOf(receipt);
  return wanted.every(([name, value]) => own.some((has) => has[0] === name && has[1] === value));
}
