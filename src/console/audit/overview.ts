import { html } from "hono/html";
import { tenantOf } from "../../audit/catalog.ts";
import { NEARLY } from "../../audit/catalog-limits.ts";
import {
  type Activity,
  HALT_RULE,
  RANGES,
  type Range,
  REJECTION_RULE,
} from "../../audit/catalog-rollups.ts";
import { EFFECTS } from "../../audit/filter.ts";
import type { Gate } from "../../gate/gate.ts";
import type { Halt } from "../../gate/halts.ts";
import { type Effect, isoTime } from "../../log/receipt.ts";
import { type Html, type Page, seesTenant } from "../context.ts";
import { message, page } from "../layout.ts";
import { ago, badge, card, moment, tokenField } from "../parts.ts";
import { code, count, text } from "../text.ts";
import { chart, PATTERNS, swatch, totalOf } from "./chart.ts";
import type { Footing, Keeper } from "./keeper.ts";
import {
  EFFECT_NAMES,
  haltScope,
  listPath,
  number,
  readLines,
  scopeFor,
  storyPath,
  warnings,
} from "./parts.ts";

const CHARTS: Record<Range, { name: string; labelEvery: number }> = {
  hour: { name: "hour", labelEvery: 5 },
  day: { name: "24 hours", labelEvery: 6 },
  week: { name: "7 days", labelEvery: 8 },
  month: { name: "30 days", labelEvery: 7 },
  year: { name: "year", labelEvery: 13 },
};
const NO_RULE: Record<string, string> = {
  [HALT_RULE]: "Halts",
  [REJECTION_RULE]: "Rejections by approvers",
  "": "No rule allows it, or a guard named none",
};
const MAX_HALTS = 20;

export async function overviewPage(c: Page, keeper: Keeper, gate: Gate): Promise<Response> {
  const range = (c.req.query("range") ?? "week") as Range;
  if (!Object.hasOwn(RANGES, range)) {
    return message(
      c,
      400,
      "No such range",
      `The range must be one of ${Object.keys(RANGES).join(", ")}.`,
    );
  }
  await keeper.settle(await keeper.footing());
  const footing = await keeper.footing();
  const activity = keeper.catalog.activity(scopeFor(c), range, c.var.now);
  const from = isoTime(activity.buckets[0]?.start ?? 0);
  const ranges = Object.keys(RANGES).map(
    (each) => html`<a href="?range=${each}" aria-current="${String(each === range)}">${each}</a>`,
  );
  // A damaged log must not take down the page that says so.
  const halts = await gate.halts().catch(() => undefined);
  return page(
    c,
    { title: "Overview", tab: "overview" },
    html`<div class="row spread"><h1>Overview</h1><nav class="ranges" aria-label="Range">${ranges}</nav></div>
    ${warnings(c, footing)}${PATTERNS}${decisions(c, activity, range, from)}
    <div class="panels">
      ${card("Rules that deny most", rules(c, activity, from))}
      ${card("Limits nearly spent", await limits(c, keeper))}
      ${card("Halts in force", halts ? haltList(c, keeper, halts) : none("They cannot be read from the store."))}
      ${card("The log", verification(c, keeper, footing))}
    </div>`,
  );
}

function none(words: string): Html {
  return html`<p class="muted">${words}</p>`;
}

function bar(share: number, tone: string): Html {
  return html`<svg class="bar ${tone}" width="100%" height="6" aria-hidden="true"><rect width="100%" height="6" rx="3"/><rect width="${Math.max(1, Math.min(100, share * 100)).toFixed(1)}%" height="6" rx="3"/></svg>`;
}

function decisions(c: Page, { buckets }: Activity, range: Range, from: string): Html {
  const sum = (effect: Effect): number => buckets.reduce((all, bucket) => all + bucket[effect], 0);
  const tiles = EFFECTS.map(
    (effect) =>
      html`<a href="${listPath(c, { effect, from })}"><span>${swatch(effect)}${EFFECT_NAMES[effect]}</span> <b>${number(sum(effect))}</b></a>`,
  );
  const title = `Decisions in the last ${CHARTS[range].name}`;
  const summary = `${title}: ${EFFECTS.map((effect) => `${EFFECT_NAMES[effect]} ${number(sum(effect))}`).join(", ")}.`;
  const drawn = buckets.some(totalOf)
    ? chart(c, buckets, CHARTS[range].labelEvery, summary)
    : html`<p class="muted blank">No call was decided in this time.</p>`;
  return html`<section class="card"><div class="row spread"><h2>${title}</h2><span class="muted small">since ${moment(from)}</span></div>
    <div class="tiles">${tiles}</div>${drawn}</section>`;
}

function rules(c: Page, { rules: top }: Activity, from: string): Html {
  const items = top.map(({ rule, count: denied }) => {
    const name = Object.hasOwn(NO_RULE, rule)
      ? html`<span>${NO_RULE[rule]}</span>`
      : html`<a href="${listPath(c, { rule, effect: "deny", from })}">${code(rule)}</a>`;
    return html`<li><div class="pair">${name} <b>${number(denied)}</b></div>${bar(denied / (top[0]?.count ?? 1), "deny")}</li>`;
  });
  return items.length > 0
    ? html`<ol class="ranked">${items}</ol>`
    : none("No call was denied in this time.");
}

async function limits(c: Page, { limits: watch, store, catalog }: Keeper): Promise<Html> {
  const found = await watch.fullest(scopeFor(c));
  if (!found) return none("The totals have not been read yet. Reload shortly.");
  const { standings, more, sweptAt } = found;
  const lines = await readLines(
    store,
    catalog,
    standings.map(({ index }) => index),
  );
  const amount = (decimal: string): string =>
    decimal.replace(/^\d+/, (whole) => BigInt(whole).toLocaleString("en-US"));
  const items = standings.flatMap(({ id, used, max, share, window, index, tenant }) => {
    const { receipt } = lines.find((line) => line.index === index) ?? {};
    if (receipt?.kind !== "decision" || !seesTenant(c.var.viewer, tenantOf(receipt))) return [];
    const period = typeof window === "string" ? `in the last ${window}` : `this ${window.calendar}`;
    return html`<li><div class="pair"><span>${code(id)}${scopeFor(c) === "all" && tenant && html` <span class="muted small">${text(tenant)}</span>`}</span>
      <b>${share >= 1 ? "Spent" : `${Math.floor(share * 100)}%`}</b></div>${bar(share, share >= 1 ? "deny" : "ask")}
      <p class="muted small">${amount(used)} of ${amount(max)} ${period} · <a href="${storyPath(c, index)}">last charged${receipt.principal && html` for ${text(receipt.principal)}`}</a></p></li>`;
  });
  const list =
    items.length > 0
      ? html`<ol class="ranked">${items}</ol>`
      : none(`No limit is at ${NEARLY * 100}% or more.`);
  return html`${list}<p class="muted small">${more > 0 && `${number(more)} more are at ${NEARLY * 100}% or above. `}All totals were read ${ago(isoTime(sweptAt), c.var.now)}.</p>`;
}

function haltList(c: Page, { catalog }: Keeper, halts: Halt[]): Html {
  // A halt with no tenant stops this tenant's calls too, but it may name another tenant's people.
  const touches = ({ scope: { tenant, ...ids } }: Halt): boolean =>
    tenant === undefined &&
    (Object.keys(ids).length === 0 ||
      catalog.search({ scope: scopeFor(c), filter: ids, limit: 1 }).length > 0);
  const mine = halts.filter((halt) => seesTenant(c.var.viewer, halt.scope.tenant) || touches(halt));
  const items = mine
    .slice(-MAX_HALTS)
    .reverse()
    .map(({ id, scope, time, by, reason }) => {
      const when = time && ago(time, c.var.now);
      const told = seesTenant(c.var.viewer, scope.tenant)
        ? html`<a href="${storyPath(c, id)}">Ordered ${when}</a>${by && html` by ${text(by)}`}${reason && html`: ${text(reason)}`}`
        : html`Ordered ${when}, for every tenant`;
      return html`<li><div class="pair"><span>${haltScope(scope)}</span>${badge("Halted", "bad")}</div><p class="muted small">${told}</p></li>`;
    });
  if (items.length === 0) return none("No halt is in force.");
  return html`<ul class="ranked">${items}</ul>${mine.length > MAX_HALTS && none(`And ${count(mine.length - MAX_HALTS, "earlier halt")}.`)}`;
}

function verification(c: Page, { verified, verifying }: Keeper, { head, damage }: Footing): Html {
  if (!head && !damage) return none("It is empty, so there is nothing to verify.");
  const { at, result } = verified ?? {};
  const when =
    at !== undefined &&
    html`<span>${ago(isoTime(at), c.var.now)} <span class="muted small">${moment(isoTime(at))}</span></span>`;
  const state = damage
    ? badge("✕ Damaged", "bad")
    : result
      ? badge("✓ Verified", "good")
      : badge(verified ? "Could not be read" : "Not verified yet", "warn");
  const since = result?.ok && head ? head.size - result.size : 0;
  // The size of the log tells of other tenants.
  const extent =
    result?.ok &&
    (scopeFor(c) === "all"
      ? `The signature, ${count(result.size, "receipt")} and the votes behind ${count(result.approved, "approved call")} are sound.${result.erased > 0 ? ` Erased on the record: ${number(result.erased)}.` : ""}`
      : "The signature, every receipt and the votes behind each approved call are sound.");
  const action = verifying
    ? html`<p role="status">Verifying: ${Math.min(99, Math.floor((100 * verifying.read) / (head?.size ?? 1)))}% done. <a href="">Reload</a></p>`
    : html`<form method="post" action="${c.var.base}/audit/verify">${tokenField(c)}<button>Verify now</button></form>`;
  return html`<div class="row">${state}${when}</div>
    ${!damage && extent && none(`${extent}${since > 0 ? " The log has grown since." : ""}`)}${action}`;
}
