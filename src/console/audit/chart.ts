// Stacked bars. Widths are percentages and there is no viewBox, so text keeps its size on a phone.
import { html } from "hono/html";
import type { Bucket } from "../../audit/catalog-rollups.ts";
import { EFFECTS } from "../../audit/filter.ts";
import { type Effect, isoTime } from "../../log/receipt.ts";
import type { Html, Page } from "../context.ts";
import { EFFECT_NAMES, listPath, number } from "./parts.ts";

const [TOP, FLOOR, HEIGHT] = [10, 210, 236];
const DAY_MS = 86_400_000;

const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 });
const days = new Intl.DateTimeFormat("en-US", { month: "short", day: "numeric", timeZone: "UTC" });

/** Each effect has a texture as well as a colour. */
export const PATTERNS = html`<svg class="patterns" aria-hidden="true"><defs>
  <pattern id="fill-allow" width="6" height="6" patternUnits="userSpaceOnUse"><rect class="allow" width="6" height="6"/></pattern>
  <pattern id="fill-ask" width="5" height="5" patternUnits="userSpaceOnUse"><rect class="ask" width="5" height="5"/><circle cx="2.5" cy="2.5" r="1"/></pattern>
  <pattern id="fill-deny" width="5" height="5" patternUnits="userSpaceOnUse" patternTransform="rotate(45)"><rect class="deny" width="5" height="5"/><path d="M0 0h1.2v5H0z"/></pattern>
  <pattern id="fill-error" width="4" height="4" patternUnits="userSpaceOnUse"><rect class="error" width="4" height="4"/><path d="M0 0h4v1H0z"/></pattern>
</defs></svg>`;

export function swatch(effect: Effect): Html {
  return html`<svg width="14" height="14" aria-hidden="true"><rect width="14" height="14" rx="3" fill="url(#fill-${effect})"/></svg>`;
}

export function totalOf(bucket: Bucket): number {
  return bucket.allow + bucket.ask + bucket.deny + bucket.error;
}

/** One bar in `every` has a label. */
export function chart(c: Page, buckets: Bucket[], every: number, summary: string): Html {
  const top = ceiling(Math.max(...buckets.map(totalOf)));
  const y = (n: number): number => FLOOR - ((FLOOR - TOP) * n) / top;
  const x = (i: number): string => `${((100 * i) / buckets.length).toFixed(2)}%`;
  const isShort = (buckets.at(-1)?.end ?? 0) - (buckets[0]?.start ?? 0) <= DAY_MS;

  const grid = [0, top / 2, top].map(
    (n) =>
      html`<line x2="100%" y1="${y(n)}" y2="${y(n)}"/><text x="-8" y="${y(n) + 4}" text-anchor="end">${compact.format(n)}</text>`,
  );
  const bars = buckets.map((bucket, i) => {
    let floor = FLOOR;
    const effects = EFFECTS.filter((effect) => bucket[effect] > 0);
    const parts = effects.map((effect) => {
      // One denial among thousands of calls must still show.
      const height = Math.max(2, FLOOR - y(bucket[effect]));
      floor -= height;
      return html`<rect x="${x(i + 0.14)}" width="${x(0.72)}" y="${floor.toFixed(1)}" height="${height.toFixed(1)}" fill="url(#fill-${effect})"/>`;
    });
    const counts = effects.map((effect) => `${EFFECT_NAMES[effect]} ${number(bucket[effect])}`);
    return (
      parts.length > 0 &&
      html`<g><title>${nameOf(bucket)}: ${counts.join(", ")}</title>${parts}</g>`
    );
  });

  const ticks = buckets.map(
    ({ start, end }, i) =>
      Math.floor(start / (end - start)) % every === 0 &&
      html`<text x="${x(i + 0.5)}" y="${FLOOR + 20}" text-anchor="middle">${isShort ? isoTime(start).slice(11, 16) : days.format(start)}</text>`,
  );
  return html`<div class="chart"><svg width="100%" height="${HEIGHT}" role="img" aria-label="${summary} The table below has each figure.">${grid}${bars}${ticks}</svg></div>
    <details><summary class="small">Show as a table</summary>${table(c, buckets)}</details>`;
}

function table(c: Page, buckets: Bucket[]): Html {
  const rows = buckets.filter(totalOf).map((bucket) => {
    const path = listPath(c, { from: isoTime(bucket.start), to: isoTime(bucket.end) });
    return html`<tr><th scope="row"><a href="${path}">${nameOf(bucket)}</a></th>${EFFECTS.map((effect) => html`<td>${number(bucket[effect])}</td>`)}</tr>`;
  });
  return html`<table class="figures"><caption class="unseen">Decisions in each period that had any</caption>
    <thead><tr><th scope="col">From (UTC)</th>${EFFECTS.map((effect) => html`<th scope="col">${EFFECT_NAMES[effect]}</th>`)}</tr></thead>
    <tbody>${rows}</tbody></table>`;
}

function nameOf({ start, end }: Bucket): string {
  return isoTime(start)
    .slice(0, end - start < DAY_MS ? 16 : 10)
    .replace("T", " ");
}

/** A round number at or above this one, whose half is whole. */
function ceiling(most: number): number {
  const unit = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  const rounds = [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].map((n) => Math.round(n * unit));
  return rounds.find((n) => n >= most && n % 2 === 0) ?? most;
}
