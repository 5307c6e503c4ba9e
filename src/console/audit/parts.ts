// What the audit pages share.
import { html } from "hono/html";
import { type Catalog, readReceipt } from "../../audit/catalog.ts";
import { type Scope, scopeOf } from "../../audit/catalog-scope.ts";
import type { FilterText } from "../../audit/filter.ts";
import type { StoreReader } from "../../gate/store.ts";
import type { Effect, HaltScope, OutcomeReceipt, Receipt } from "../../log/receipt.ts";
import type { Html, Page } from "../context.ts";
import { badge, notice, type Tone } from "../parts.ts";
import { code, count, text } from "../text.ts";
import type { Footing } from "./keeper.ts";

/** A receipt, with its outcome if it has one. */
export interface Line {
  index: number;
  receipt: Receipt;
  outcome?: OutcomeReceipt;
}

export const EFFECT_NAMES: Record<Effect, string> = {
  allow: "Allowed",
  ask: "Asked",
  deny: "Denied",
  error: "Error",
};
const TONES: Record<Effect, Tone> = { allow: "good", ask: "warn", deny: "bad", error: "plain" };
const STATUS_NAMES: Record<OutcomeReceipt["status"], string> = {
  ran: "Ran",
  failed: "Failed",
  "not-started": "Never started",
};

export const number = (n: number): string => n.toLocaleString("en-US");

export function scopeFor(c: Page): Scope {
  const { allTenants, tenant } = c.var.viewer.person;
  return allTenants === true ? "all" : scopeOf(tenant);
}

export function listPath(c: Page, query: FilterText & { before?: string } = {}): string {
  const given = Object.entries(query).flatMap(([name, value]) =>
    value ? [[name, String(value)]] : [],
  );
  return `${c.var.base}/audit${given.length > 0 ? `?${new URLSearchParams(given as [string, string][])}` : ""}`;
}

export function storyPath(c: Page, index: number | string): string {
  return `${c.var.base}/audit/receipts/${encodeURIComponent(index)}`;
}

/** A row that is missing or is no receipt is left out. */
export async function readLines(
  store: StoreReader,
  catalog: Catalog,
  indexes: number[],
): Promise<Line[]> {
  const outcomes = indexes.map((index) => catalog.outcomeOf(index));
  const entries = await store.entriesAt([...indexes, ...outcomes.filter((at) => at !== undefined)]);
  const receipts = new Map(
    entries.map((entry) => [entry?.index, entry && readReceipt(entry.receipt)?.receipt]),
  );
  return indexes.flatMap((index, i) => {
    const [receipt, end] = [receipts.get(index), receipts.get(outcomes[i])];
    const outcome = end?.kind === "outcome" && end.decision === receipt?.id ? end : undefined;
    return receipt ? { index, receipt, outcome } : [];
  });
}

export function eventBadge(receipt: Receipt): Html {
  switch (receipt.kind) {
    case "decision":
      return badge(EFFECT_NAMES[receipt.effect], TONES[receipt.effect]);
    case "vote":
      return badge(receipt.vote === "approve" ? "Vote for" : "Vote against", "plain");
    case "outcome":
      return badge(STATUS_NAMES[receipt.status], receipt.status === "failed" ? "bad" : "plain");
    case "halt":
      return badge("Halt", "bad");
    default:
      return badge(
        { resume: "Resumed", withdrawal: "Withdrawn", erasure: "Erasure" }[receipt.kind],
        "plain",
      );
  }
}

/** What came of a receipt, in a few words. */
export function upshot({ receipt, outcome }: Line): Html {
  if (receipt.kind === "vote") return html`by ${text(receipt.approver)}`;
  if ("scope" in receipt) return html`${receipt.by && html`by ${text(receipt.by)}`}`;
  if (receipt.kind !== "decision") return html``;
  if (receipt.effect === "error") return html`Stopped at: ${text(receipt.failure)}`;
  if (receipt.effect === "allow") {
    if (!outcome) return html`<span class="tag warn">No outcome</span>`;
    return html`${STATUS_NAMES[outcome.status]}${outcome.reference && html` · ${code(outcome.reference)}`}`;
  }
  const causes = receipt.verdicts
    .filter(({ effect }) => effect === receipt.effect)
    .map(({ guard, rules }) => {
      if (guard === "halt") return html`A halt`;
      if (guard === "approvals") return html`Rejected by an approver`;
      return rules ? joined(rules.map(code)) : html`${text(guard)}, with no rule`;
    });
  return joined(causes);
}

export function joined(parts: (Html | undefined)[]): Html {
  return html`${parts.map((part, i) => [i > 0 && ", ", part])}`;
}

export function haltScope(scope: HaltScope): Html {
  const named = Object.entries(scope).map(([name, id]) => html`${text(name)} ${code(id)}`);
  return named.length > 0 ? html`Calls with ${joined(named)}` : html`Every call`;
}

/** What a reader must know before believing a page. */
export function warnings(c: Page, { damage, behind, indexed, isStuck }: Footing): Html {
  const share = Math.floor((100 * indexed) / (indexed + behind));
  // What is damaged may be another tenant's.
  const what =
    damage && scopeFor(c) === "all"
      ? html`${damage.index !== undefined && `Receipt ${damage.index}: `}${text(damage.message)}.`
      : "It is not what was signed.";
  const lag =
    scopeFor(c) === "all" ? `the latest ${count(behind, "receipt")}` : "the latest receipts";
  return html`${
    damage &&
    html`<div class="alarm" role="alert"><strong>The log is damaged</strong>
      <p>${what} Do not rely on these pages. Keep a copy of the store, and run <code>toolwarden audit verify</code> on it.</p></div>`
  }${
    behind > 0 &&
    notice(
      "warn",
      html`<strong>This page is behind the log.</strong> It leaves out ${lag}: the index ${
        isStuck || damage
          ? "cannot be brought up to date, and stands"
          : "is catching up, and stands"
      } at ${share}%. <a href="">Reload</a>`,
    )
  }`;
}
