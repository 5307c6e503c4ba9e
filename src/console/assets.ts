import { Hono } from "hono";
import { etag } from "hono/etag";
import type { Env } from "./context.ts";
import { SHIELD } from "./layout.ts";
import { STYLE } from "./style.ts";

// Swaps the parts marked data-live for their new selves. No field is inside one, so typing is safe.
const LIVE = `
const parts = document.querySelectorAll("[data-live]");
let isBusy = false;
async function refresh() {
  if (isBusy || document.hidden) return;
  isBusy = true;
  try {
    const options = { headers: { "x-live": "1" }, signal: AbortSignal.timeout(15000) };
    const response = await fetch(location.pathname, options);
    if (!response.ok) throw new Error(response.statusText);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const part of parts) {
      const next = fresh.getElementById(part.id);
      const selection = getSelection();
      const isSelected = !selection.isCollapsed && part.contains(selection.anchorNode);
      if (next.innerHTML === part.innerHTML || isSelected) continue;
      const focused = part.contains(document.activeElement) && document.activeElement.id;
      part.replaceChildren(...next.childNodes);
      if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
    }
    document.title = fresh.title;
    document.getElementById("stale").hidden = true;
  } catch {
    document.getElementById("stale").hidden = false;
  }
  isBusy = false;
}
if (parts.length > 0) {
  setInterval(refresh, 3000);
  document.addEventListener("visibilitychange", refresh);
}
`;

const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><path fill="#3f6be0" fill-rule="evenodd" d="${SHIELD}"/></svg>`;

export function assets(moreCss: string): Hono<Env> {
  const app = new Hono<Env>();
  const files = [
    ["console.css", "text/css", STYLE + moreCss],
    ["live.js", "text/javascript", LIVE],
    ["icon.svg", "image/svg+xml", ICON],
  ] as const;
  for (const [name, type, body] of files) {
    const headers = { "content-type": `${type}; charset=utf-8`, "cache-control": "no-cache" };
    app.get(`/${name}`, etag(), (c) => c.body(body, 200, headers));
  }
  return app;
}
