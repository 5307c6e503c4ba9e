import { html } from "hono/html";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { printable } from "../gate/plain-text.ts";
import type { Html, Page, Viewer } from "./context.ts";
import { tokenField } from "./parts.ts";
import { text } from "./text.ts";

export interface Frame {
  title: string;
  /** The tab to mark as current. */
  tab?: "inbox" | "audit" | "overview";
  status?: ContentfulStatusCode;
}

export const SHIELD =
  "M12 1.5 3.5 4.7v6.6c0 5.2 3.5 9.5 8.5 11.2 5-1.7 8.5-6 8.5-11.2V4.7zm-1.1 14.4-3.6-3.6 1.4-1.4 2.2 2.2 4.5-4.5 1.4 1.4z";
const LOGO = html`<svg viewBox="0 0 24 24" width="22" height="22" aria-hidden="true"><path fill="currentColor" fill-rule="evenodd" d="${SHIELD}"/></svg>`;

/** A whole page. The body brings its own h1. */
export function page(c: Page, frame: Frame, body: Html): Response | Promise<Response> {
  const { base } = c.var;
  const viewer: Viewer | undefined = c.var.viewer;
  const document = html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="same-origin">
<title>${printable(frame.title)} · toolwarden</title>
<link rel="icon" href="${base}/assets/icon.svg">
<link rel="stylesheet" href="${base}/assets/console.css">
<script src="${base}/assets/live.js" defer></script>
</head>
<body>
<header class="top"><div>
  <a class="skip" href="#main">Skip to the content</a>
  <a class="brand" href="${base}/">${LOGO}toolwarden</a>
  ${viewer && [tabs(c, frame), account(c)]}
</div></header>
<main id="main">
<p id="stale" class="notice warn" role="alert" hidden>This page is no longer being kept current. <a href="">Reload it</a></p>
${body}
</main>
</body>
</html>`;
  return c.html(document, frame.status ?? 200);
}

/** A page that says one thing, such as why there is nothing to see. */
export function message(
  c: Page,
  status: ContentfulStatusCode,
  title: string,
  body: Html | string,
  action: Html = html`<a class="button" href="${c.var.base}/">Go to the inbox</a>`,
): Response | Promise<Response> {
  const box = html`<div class="card alone"><h1>${title}</h1><p>${body}</p>${action}</div>`;
  return page(c, { title, status }, box);
}

function tabs(c: Page, frame: Frame): Html {
  const tab = (name: Frame["tab"], label: string, path: string): Html =>
    html`<a href="${c.var.base}${path}" aria-current="${frame.tab === name ? "page" : "false"}">${label}</a>`;
  return html`<nav aria-label="Console">${tab("inbox", "Inbox", "/")}${
    c.var.viewer.isAuditor && [
      tab("overview", "Overview", "/audit/overview"),
      tab("audit", "Audit", "/audit"),
    ]
  }</nav>`;
}

function account(c: Page): Html {
  const { person, via } = c.var.viewer;
  const scope = person.allTenants ? "all tenants" : person.tenant;
  return html`<div class="account">
    <span>${text(person.name ?? person.id)}${scope && html` <span class="muted">· ${text(scope)}</span>`}</span>
    ${via !== "host" && html`<form method="post" action="${c.var.base}/sign-out">${tokenField(c)}<button class="quiet">Sign out</button></form>`}
  </div>`;
}
