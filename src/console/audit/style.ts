export const AUDIT_STYLE = `
:root { --allow: #4a9d7c; --ask: #e6a422; --deny: #c9372c; --error: #6b7385; }
@media (prefers-color-scheme: dark) { :root { --allow: #3f9572; --ask: #e3ac45; --deny: #f0766b; --error: #98a1b3; } }
.spread { justify-content: space-between; }
.alarm { padding: 1rem 1.25rem; border-radius: 12px; background: #a81d14; color: #fff; border: 2px solid transparent; }
.alarm strong { display: block; font-size: 1.15rem; }
h1 code { font-size: 0.95em; }

.filters .inputs { display: grid; grid-template-columns: repeat(5, minmax(0, 1fr)); gap: 0.75rem; }
.filters .inputs label { display: grid; gap: 0.2rem; color: var(--muted); font-size: 0.8rem; }
.filters .inputs :is(input, select) { height: 2.6rem; color: var(--ink); font-size: 0.9375rem; font-weight: 400; }
.filters ::placeholder { color: var(--muted); }
.filters [aria-invalid="true"] { border: 2px solid var(--bad); }
.filters summary { width: fit-content; padding: 0.15rem 0; color: var(--accent); font-size: 0.875rem; }
.filters details .inputs { margin-top: 0.5rem; }
.filters .check { gap: 0.45rem; min-height: 2.6rem; font-weight: 400; }
.chips { padding-top: 0.75rem; border-top: 1px solid var(--line); }
.chip { display: inline-flex; gap: 0.5rem; padding: 0.2rem 0.7rem; border-radius: 1rem; background: var(--sunk); color: inherit; font-size: 0.85rem; text-decoration: none; }
.chip:hover { background: var(--line); }
.ledger { padding-block: 0.5rem; font-size: 0.875rem; }
.ledger td { vertical-align: baseline; overflow: clip; }
.ledger table { table-layout: fixed; }
.ledger th:nth-child(1) { width: 11rem; }
.ledger th:nth-child(2) { width: 8.5rem; }
.ledger th:last-child { width: 28%; }
.ledger .time { white-space: nowrap; font-variant-numeric: tabular-nums; overflow: visible; }
.ledger .time a:not(:hover) { text-decoration: none; }
.pager { justify-content: flex-end; }

.steps, .earlier, .ranked { padding: 0; list-style: none; }
.steps > li { position: relative; padding: 0 0 1.25rem 1.5rem; }
.steps > li:last-child { padding-bottom: 0; }
.steps > li > * + * { margin-top: 0.35rem; }
.steps > li::before, .steps > li:not(:last-child)::after { content: ""; position: absolute; }
.steps > li::before { left: 0; top: 0.45rem; width: 10px; height: 10px; border-radius: 50%; border: 2px solid var(--edge); background: var(--edge); }
.steps > li:not(:last-child)::after { left: 4px; top: 1.3rem; bottom: -0.2rem; border-left: 2px solid var(--line); }
.steps > .open { color: var(--muted); }
.steps > .open::before { background: none; }
.steps .proof { margin-left: auto; }
.downloads .button { flex: 1; padding: 0 0.6rem; }
.steps blockquote, .said { margin-inline: 0; margin-bottom: 0; padding: 0.4rem 0.75rem; border-radius: 8px; background: var(--sunk); overflow: clip; }
.command { padding: 0.5rem 0.75rem; border-radius: 8px; background: var(--sunk); font-size: 0.85rem; }
.earlier li { display: grid; grid-template-columns: 6rem minmax(0, 1fr) auto; gap: 0 0.75rem; align-items: baseline; justify-items: start; padding: 0.45rem 0; }
.earlier li + li { border-top: 1px solid var(--line); }

.ranges { display: flex; padding: 3px; border: 1px solid var(--line); border-radius: 10px; background: var(--card); }
.ranges a { padding: 0.3rem 0.8rem; border-radius: 7px; color: var(--muted); font-size: 0.875rem; font-weight: 550; text-decoration: none; text-transform: capitalize; }
.ranges a[aria-current="true"] { background: var(--accent); color: var(--on-accent); }
.tiles { display: grid; grid-template-columns: repeat(4, minmax(0, 1fr)); gap: 0.75rem; }
.tiles a { display: grid; padding: 0.6rem 0.9rem; border: 1px solid var(--line); border-radius: 10px; color: inherit; text-decoration: none; }
.tiles a:hover { background: var(--sunk); }
.tiles span { display: flex; align-items: center; gap: 0.45rem; color: var(--muted); font-size: 0.875rem; }
.tiles b { font-size: 1.6rem; font-weight: 650; letter-spacing: -0.02em; }
.patterns { position: absolute; width: 0; height: 0; fill: var(--card); }
.patterns :is(circle, path) { opacity: 0.75; }
.patterns .allow { fill: var(--allow); }
.patterns .ask, .bar.ask rect + rect { fill: var(--ask); }
.patterns .deny, .bar.deny rect + rect { fill: var(--deny); }
.patterns .error { fill: var(--error); }
.chart { padding: 0.5rem 0 0 2.4rem; }
.chart svg { display: block; overflow: visible; }
.chart line { stroke: var(--line); }
.chart text { fill: var(--muted); font-size: 0.75rem; }
.chart g:hover { opacity: 0.75; }
.blank { padding: 3rem 0; text-align: center; }
.figures { font-size: 0.85rem; font-variant-numeric: tabular-nums; }
.figures :is(td, th + th) { text-align: right; }
.figures tbody th { border-top: 1px solid var(--line); }
.panels { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)); gap: 1rem; }
.ranked { display: grid; grid-template-columns: minmax(0, 1fr); gap: 0.85rem; }
.pair { display: flex; justify-content: space-between; align-items: baseline; gap: 1rem; }
.pair b { white-space: nowrap; font-weight: 600; font-variant-numeric: tabular-nums; }
.pair a:not(:hover) { text-decoration: none; }
.bar { display: block; margin: 0.3rem 0; fill: var(--sunk); }

@media (max-width: 56rem) {
  .panels { grid-template-columns: minmax(0, 1fr); }
  .filters .inputs { grid-template-columns: repeat(3, minmax(0, 1fr)); }
  .ledger :is(table, tbody) { display: block; }
  .ledger thead { position: absolute; clip-path: inset(50%); width: 1px; height: 1px; overflow: hidden; }
  .ledger tbody tr { position: relative; display: grid; grid-template-columns: minmax(0, 1fr) auto; gap: 0.1rem 0.75rem; padding: 0.65rem 0; }
  .ledger tbody tr + tr { border-top: 1px solid var(--line); }
  .ledger tbody td { padding: 0; border: 0; }
  .ledger .subject { grid-area: 1 / 1; }
  .ledger .subject code { font-size: 1em; font-weight: 600; }
  .ledger .event { grid-area: 1 / 2; text-align: right; }
  .ledger .who { grid-area: 2 / 1; }
  .ledger .time { grid-area: 2 / 2; }
  .ledger .time a::after { content: ""; position: absolute; inset: 0; }
  .ledger .upshot { grid-area: 3 / 1; }
  .ledger .tenant { grid-area: 3 / 2; max-width: 9rem; justify-self: end; }
}
@media (max-width: 40rem) {
  .filters .inputs, .tiles { grid-template-columns: repeat(2, minmax(0, 1fr)); }
  .filters .inputs :is(input, select) { font-size: 1rem; }
  .steps .proof span { position: absolute; clip-path: inset(50%); width: 1px; height: 1px; overflow: hidden; }
  .steps .row { gap: 0.25rem 0.5rem; }
  .steps .row .small { font-size: 0.78rem; }
  .earlier li { grid-template-columns: 6rem minmax(0, 1fr); }
  .earlier li > :last-child { grid-column: 2; }
}
`;
