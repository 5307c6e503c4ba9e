import { html } from "hono/html";
import { tenantOf } from "../../audit/catalog.ts";
import {
  type AuditFilter,
  EFFECTS,
  FACETS,
  FilterError,
  type FilterText,
  parseFilter,
} from "../../audit/filter.ts";
import { parseCount } from "../../log/checkpoint.ts";
import { type Html, type Page, seesTenant } from "../context.ts";
import { page } from "../layout.ts";
import { empty, notice } from "../parts.ts";
import { code, count, text } from "../text.ts";
import type { Keeper } from "./keeper.ts";
import {
  EFFECT_NAMES,
  eventBadge,
  haltScope,
  type Line,
  listPath,
  readLines,
  scopeFor,
  storyPath,
  upshot,
  warnings,
} from "./parts.ts";

const PAGE = 50;
const FIELDS = [...FACETS, "from", "to", "noOutcome"] as const;
type Field = (typeof FIELDS)[number];
type Query = Partial<Record<Field, string>>;

const LABELS: Record<Field, string> = {
  tool: "Tool",
  principal: "Principal",
  tenant: "Tenant",
  agent: "Agent",
  session: "Session",
  effect: "Effect",
  rule: "Rule",
  reference: "Reference",
  from: "From",
  to: "To",
  noOutcome: "Allowed, with no outcome",
};

export async function listPage(c: Page, keeper: Keeper): Promise<Response> {
  const query: Query = Object.fromEntries(FIELDS.map((name) => [name, c.req.query(name)]));
  const footing = await keeper.footing();
  const show = (body: Html, fault?: FilterError) =>
    page(
      c,
      { title: "Audit", tab: "audit", status: fault && 400 },
      html`<div class="heading"><h1>Audit</h1><p class="muted">Calls, votes, halts and erasures, latest first. Times are in UTC.</p></div>
        ${warnings(c, footing)}${form(c, query, fault?.field)}${body}`,
    );

  let filter: AuditFilter;
  const cursor = c.req.query("before");
  const before = parseCount(cursor);
  try {
    filter = parseFilter(query, c.var.now);
    if (cursor && before === undefined)
      throw new FilterError("before", "must be a receipt's number");
  } catch (error) {
    if (!(error instanceof FilterError)) throw error;
    return show(notice("bad", `The filter is not understood: ${error.message}.`), error);
  }

  const found = keeper.catalog.search({ scope: scopeFor(c), filter, before, limit: PAGE + 1 });
  const shown = found.slice(0, PAGE);
  const lines = (await readLines(keeper.store, keeper.catalog, shown)).filter(({ receipt }) =>
    seesTenant(c.var.viewer, tenantOf(receipt)),
  );
  const lost = shown.length - lines.length;
  const latest =
    before !== undefined && html`<a class="button" href="${listPath(c, query)}">Latest</a>`;
  const older =
    found.length > PAGE &&
    html`<a class="button" rel="next" href="${listPath(c, { ...query, before: String(shown.at(-1)) })}">Older</a>`;
  const nothing =
    Object.keys(filter).length > 0 || before !== undefined
      ? empty(
          footing.behind > 0 ? "No match so far" : "Nothing matches",
          "An id must match whole. Remove a filter, or widen the time.",
        )
      : empty(
          footing.behind > 0 ? "Nothing to show yet" : "No receipts yet",
          "Each call that a gate decides on will be listed here.",
        );
  return show(html`
    ${lost > 0 && notice("bad", `${count(lost, "receipt")} on this page went missing from the store, or changed. Verify the log.`)}
    ${shown.length === 0 ? nothing : table(c, lines)}
    ${(latest || older) && html`<nav class="row pager" aria-label="Pages">${latest}${older}</nav>`}`);
}

function form(c: Page, query: Query, faulty?: string): Html {
  const input = (name: Field, hint = ""): Html =>
    html`<label>${LABELS[name]}<input name="${name}" value="${query[name]}" placeholder="${hint}" autocapitalize="off" spellcheck="false" aria-invalid="${String(name === faulty)}"></label>`;
  const effects = EFFECTS.map(
    (effect) =>
      html`<option value="${effect}" ${query.effect === effect && "selected"}>${EFFECT_NAMES[effect]}</option>`,
  );
  const chips = FIELDS.filter((name) => query[name]).map((name) => {
    const without: FilterText = { ...query, [name]: undefined };
    return html`<a class="chip" href="${listPath(c, without)}"><span class="unseen">Remove the filter </span><span>${LABELS[name]}${
      name !== "noOutcome" && html`: <b>${text(query[name])}</b>`
    }</span><span aria-hidden="true">×</span></a>`;
  });
  const more: Field[] = ["agent", "session", "rule", "reference"];
  if (scopeFor(c) === "all") more.unshift("tenant");
  return html`<form class="card filters" role="search" method="get" action="${listPath(c)}">
    <div class="inputs">
      ${input("from", "2026-03-01 or 24h")}${input("to", "now")}${input("tool")}${input("principal")}
      <label>Effect<select name="effect"><option value="">Any</option>${effects}</select></label>
    </div>
    <details ${more.some((name) => name === faulty) && "open"}><summary>By ${more.slice(0, -1).join(", ")} or ${more.at(-1)}</summary>
      <div class="inputs">${more.map((name) => input(name))}</div>
    </details>
    <div class="row">
      <button class="primary">Filter</button>
      <label class="row check"><input type="checkbox" name="noOutcome" value="1" ${query.noOutcome && "checked"}>${LABELS.noOutcome}</label>
    </div>
    ${chips.length > 0 && html`<div class="row chips">${chips}<a class="small" href="${listPath(c)}">Clear all</a></div>`}
  </form>`;
}

function table(c: Page, lines: Line[]): Html {
  const hasTenants = scopeFor(c) === "all" && lines.some(({ receipt }) => tenantOf(receipt));
  const rows = lines.map((line) => {
    const { index, receipt } = line;
    const subject =
      "scope" in receipt
        ? haltScope(receipt.scope)
        : receipt.kind === "erasure"
          ? `Details of ${count(receipt.erased.length, "receipt")}`
          : "tool" in receipt && code(receipt.tool);
    const tenant = tenantOf(receipt);
    return html`<tr>
      <td class="time"><a href="${storyPath(c, index)}">${receipt.time.slice(0, 19).replace("T", " ")}</a></td>
      <td class="event">${eventBadge(receipt)}</td>
      <td class="subject">${subject}</td>
      <td class="who">${"principal" in receipt && text(receipt.principal)}</td>
      ${hasTenants && html`<td class="tenant muted">${tenant && text(tenant)}</td>`}
      <td class="upshot muted">${upshot(line)}</td></tr>`;
  });
  const heads = [
    "Time",
    "Event",
    "Tool",
    "Principal",
    ...(hasTenants ? ["Tenant"] : []),
    "Outcome or cause",
  ];
  return html`<div class="card ledger"><table><caption class="unseen">Receipts</caption>
    <thead><tr>${heads.map((head) => html`<th scope="col">${head}</th>`)}</tr></thead>
    <tbody>${rows}</tbody></table></div>`;
}
