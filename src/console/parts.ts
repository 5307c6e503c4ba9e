// Small pieces that pages share.
import { html } from "hono/html";
import type { Html, Page } from "./context.ts";
import { count } from "./text.ts";

export type Tone = "good" | "warn" | "bad" | "plain";

export function badge(label: string, tone: Tone): Html {
  return html`<span class="badge ${tone}">${label}</span>`;
}

export function card(title: string, body: Html | Html[]): Html {
  return html`<section class="card"><h2>${title}</h2>${body}</section>`;
}

export function notice(tone: Tone, body: Html | string): Html {
  return html`<p class="notice ${tone}">${body}</p>`;
}

export function empty(title: string, hint: Html | string): Html {
  return html`<div class="card empty"><h2>${title}</h2><p>${hint}</p></div>`;
}

/** Labels with their values. One with no value is left out. */
export function fields(pairs: Record<string, Html | string | false | undefined>): Html {
  const rows = Object.entries(pairs).map(
    ([label, shown]) => shown && html`<div><dt>${label}</dt><dd>${shown}</dd></div>`,
  );
  return html`<dl class="fields">${rows}</dl>`;
}

/** A form that posts is refused without it. */
export function tokenField(c: Page): Html {
  return html`<input type="hidden" name="token" value="${c.var.viewer.token}">`;
}

const UNITS = [
  ["day", 864e5, 2],
  ["hour", 36e5, 2],
  ["minute", 6e4, 1],
] as const;

/** Rounded down, such as "3 hours". */
export function span(ms: number): string {
  const [unit, size] = UNITS.find(([, size, least]) => ms >= size * least) ?? [];
  return unit && size ? count(Math.floor(ms / size), unit) : "under a minute";
}

/** Such as "2027-01-04 11:24:53 UTC". */
export function moment(iso: string): Html {
  return html`<time datetime="${iso}">${iso.slice(0, 19).replace("T", " ")} UTC</time>`;
}

export function ago(iso: string, now: number): Html {
  const ms = now - Date.parse(iso);
  return html`<time datetime="${iso}" title="${iso}">${ms < 6e4 ? "just now" : `${span(ms)} ago`}</time>`;
}
