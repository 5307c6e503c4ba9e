// How far a request has come, for the inbox and for its own page.
import { html } from "hono/html";
import type { Approval } from "../gate/approvals/view.ts";
import type { Html } from "./context.ts";
import { badge, span } from "./parts.ts";

type Terms = Approval["terms"][number];

const SOON_MS = 3_600_000;

export function timeLeft({ expiresAt }: Approval, now: number): Html {
  const left = Date.parse(expiresAt) - now;
  return badge(`${span(left)} left`, left < SOON_MS ? "warn" : "plain");
}

export function pips({ votes, quorum }: Terms): Html {
  const dots = Array.from({ length: quorum <= 5 ? quorum : 0 }, (_, i) =>
    i < votes ? html`<i class="on"></i>` : html`<i></i>`,
  );
  return html`<span class="pips">${dots} ${votes} of ${quorum} approved</span>`;
}

/** Without the rule's id, which has a place of its own. */
export function reasonOf({ reason, rule }: Terms): string | undefined {
  return reason?.replace(` (rule "${rule}")`, "");
}
