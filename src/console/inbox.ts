import { html } from "hono/html";
import type { Approval } from "../gate/approvals/view.ts";
import type { Gate } from "../gate/gate.ts";
import type { Html, Page } from "./context.ts";
import { page } from "./layout.ts";
import { ago, empty, notice } from "./parts.ts";
import { pips, reasonOf, timeLeft } from "./progress.ts";
import { count, text } from "./text.ts";
import { glimpse } from "./value.ts";

const MAX_LISTED = 100;
const MAX_REASON = 200;

export async function inbox(c: Page, gate: Gate): Promise<Response> {
  const approver = c.var.viewer.person;
  const found = await gate.approvals.list({ status: "pending", approver, limit: MAX_LISTED + 1 });
  const listed = found.slice(0, MAX_LISTED);
  const hasMore = found.length > MAX_LISTED;
  const total = `${hasMore ? "More than " : ""}${count(listed.length, "request")}`;
  const list = html`<ul class="inbox card">${listed.map((each) => row(c, each))}</ul>
    ${hasMore && notice("plain", `These are the ${MAX_LISTED} that expire first. More appear as you decide.`)}`;
  const body = html`<div class="heading">
      <h1>Inbox</h1>
      <p id="total" class="muted" role="status" data-live>${listed.length > 0 ? `${total} for you, most urgent first` : "No requests"}</p>
    </div>
    <div id="requests" class="stack" data-live>${listed.length > 0 ? list : nothing(c)}</div>`;
  const title = listed.length > 0 ? `(${listed.length}${hasMore ? "+" : ""}) Inbox` : "Inbox";
  return page(c, { title, tab: "inbox" }, body);
}

function nothing(c: Page): Html {
  const { roles = [] } = c.var.viewer.person;
  const held =
    roles.length > 0 ? html`Your roles: ${text(roles.join(", "))}.` : "You have no role.";
  return empty(
    "Nothing waits for you",
    html`A request that you may decide appears here as soon as it opens.<br>${held}`,
  );
}

function row(c: Page, approval: Approval): Html {
  const { id, tool, principal, tenant, terms } = approval;
  const why = terms.flatMap((each) => reasonOf(each) ?? []).join(" · ");
  return html`<li>
    <div class="what">
      <h2><a id="open-${id}" href="${c.var.base}/requests/${id}">${text(tool)} <span class="muted">for</span> ${text(principal.id)}</a></h2>
      <p>${text(why.slice(0, MAX_REASON))}${why.length > MAX_REASON && "…"}</p>
      ${glimpse(approval.args, { at: "/args", types: approval.types })}
    </div>
    <div class="when small">
      ${timeLeft(approval, c.var.now)}
      ${terms.map(pips)}
      <span class="muted">${tenant && html`${text(tenant)} · `}Opened ${ago(approval.createdAt, c.var.now)}</span>
    </div>
  </li>`;
}
