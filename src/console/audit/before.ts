// What a session did before a request. An approver sees which tools it called, but not with what.
import { html } from "hono/html";
import { scopeOf } from "../../audit/catalog-scope.ts";
import type { Approval } from "../../gate/approvals/view.ts";
import { type Html, type Page, seesTenant } from "../context.ts";
import { card, notice, span } from "../parts.ts";
import { code } from "../text.ts";
import { unproven } from "./find.ts";
import type { Keeper } from "./keeper.ts";
import { eventBadge, listPath, readLines, storyPath, upshot } from "./parts.ts";

const SHOWN = 12;

export async function sessionBefore(
  c: Page,
  keeper: Keeper,
  approval: Approval,
): Promise<Html | undefined> {
  const { session, tenant, receipt: id, createdAt, principal } = approval;
  const { viewer } = c.var;
  if (session === undefined) return undefined;
  const section = (body: Html): Html => card("What the session did before", body);
  if (!seesTenant(viewer, tenant))
    return section(html`<p class="muted">It is outside your tenant, so it is not shown.</p>`);

  const { damage } = await keeper.footing();
  const { catalog, store } = keeper;
  const before = catalog.positionOf(id);
  if (before === undefined) {
    return section(
      notice(
        "warn",
        "The index is behind the log, so earlier calls cannot be shown yet. Reload shortly.",
      ),
    );
  }
  // Two principals who use one session id have two sessions.
  const filter = { session, principal: principal.id };
  const found = catalog.search({ scope: scopeOf(tenant), filter, before, limit: SHOWN + 1 });
  const lines = await readLines(store, catalog, found.slice(0, SHOWN).reverse());
  const outcomes = lines.flatMap(({ index, outcome }) =>
    outcome ? { index: catalog.outcomeOf(index) ?? -1, receipt: outcome } : [],
  );
  if (
    damage ||
    lines.length < Math.min(found.length, SHOWN) ||
    (await unproven(keeper, [...lines, ...outcomes])).size > 0
  ) {
    return section(
      notice(
        "bad",
        "The log is damaged, so earlier calls are not shown. Tell an auditor before you decide.",
      ),
    );
  }
  if (lines.length === 0)
    return section(html`<p class="muted">Nothing: this is its first call.</p>`);

  const items = lines.map((line) => {
    const { index, receipt } = line;
    const tool = "tool" in receipt && code(receipt.tool);
    // A result's reference is for auditors, like the arguments.
    const outcome = line.outcome && { ...line.outcome, reference: undefined };
    return html`<li>${eventBadge(receipt)}<span>${viewer.isAuditor ? html`<a href="${storyPath(c, index)}">${tool}</a>` : tool}
      <span class="muted small">${upshot({ ...line, outcome })}</span></span>
      <span class="muted small">${span(Date.parse(createdAt) - Date.parse(receipt.time))} before</span></li>`;
  });
  const all =
    viewer.isAuditor && html` <a href="${listPath(c, { ...filter, tenant })}">See them all</a>`;
  const more =
    found.length > SHOWN &&
    html`<p class="muted small">These are the last ${SHOWN} events, and there are earlier ones.${all}</p>`;
  return section(html`${more}<ol class="earlier">${items}</ol>`);
}
