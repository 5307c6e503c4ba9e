// The policy allows no inline style, so all of it is here. Colours are variables, for dark mode.
export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f6f7f9; --card: #fff; --sunk: #f1f3f6; --line: #e1e4ea; --edge: #858d9b;
  --ink: #181d27; --muted: #586174; --accent: #2450c5; --on-accent: #fff;
  --good: #116339; --good-bg: #e3f5ea; --warn: #7d4a00; --warn-bg: #fdf1d8;
  --bad: #ab2118; --bad-bg: #fdeae8;
  --mono: ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace;
}
@media (prefers-color-scheme: dark) { :root {
  --page: #0f1218; --card: #181c24; --sunk: #212733; --line: #2b3240; --edge: #6d778a;
  --ink: #e8ebf1; --muted: #a0a9ba; --accent: #91b1ff; --on-accent: #0c1630;
  --good: #7cd9a2; --good-bg: #142e21; --warn: #f1c36f; --warn-bg: #342812;
  --bad: #ffa199; --bad-bg: #3b1c1b;
} }
*, ::before, ::after { box-sizing: border-box; }
[hidden] { display: none !important; }
body {
  margin: 0; background: var(--page); color: var(--ink); overflow-wrap: anywhere;
  font: 0.9375rem/1.5 system-ui, -apple-system, "Segoe UI", Roboto, "Noto Sans", sans-serif;
}
h1, h2, h3, p, dl, dd, ul, ol { margin: 0; }
h1 { font-size: 1.5rem; line-height: 1.25; letter-spacing: -0.015em; font-weight: 650; }
h2, h3 { font-size: 1rem; font-weight: 620; }
a { color: var(--accent); text-underline-offset: 0.15em; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
code { font: 0.9em var(--mono); }
bdi { white-space: pre-wrap; }
mark {
  font: 600 0.72rem var(--mono); padding: 0 0.25em; margin: 0 1px; border-radius: 4px;
  color: var(--bad); background: var(--bad-bg); border: 1px solid; unicode-bidi: isolate;
  white-space: nowrap;
}
.muted { color: var(--muted); }
.small { font-size: 0.85rem; }
.unseen, .skip:not(:focus) { position: absolute; clip-path: inset(50%); width: 1px; height: 1px; overflow: hidden; }

.top { background: var(--card); border-bottom: 1px solid var(--line); }
.top > div, main { max-width: 72rem; margin: 0 auto; padding: 0 1.5rem; }
.top > div { display: flex; flex-wrap: wrap; align-items: center; gap: 0 2rem; }
.brand { display: flex; align-items: center; gap: 0.45rem; min-height: 3.5rem; font-weight: 650; color: inherit; text-decoration: none; }
.brand svg { color: var(--accent); }
.top nav { display: flex; gap: 1.5rem; align-self: stretch; }
.top nav a {
  display: flex; align-items: center; min-height: 2.75rem; color: var(--muted); font-weight: 550;
  text-decoration: none; border-block: 2px solid transparent; margin-bottom: -1px;
}
.top nav a:hover { color: var(--ink); }
.top nav a[aria-current="page"] { color: var(--ink); border-bottom-color: var(--accent); }
.account { margin-left: auto; display: flex; align-items: center; gap: 0.5rem; font-size: 0.875rem; }
main { padding-block: 2rem 4rem; }
main, .stack { display: grid; grid-template-columns: minmax(0, 1fr); gap: 1rem; align-content: start; }
.heading { display: grid; gap: 0.35rem; margin-bottom: 0.25rem; }
.row { display: flex; flex-wrap: wrap; align-items: center; gap: 0.5rem 0.75rem; }
.columns { display: grid; grid-template-columns: minmax(0, 1fr) 22rem; gap: 1rem; align-items: start; }

.card { background: var(--card); border: 1px solid var(--line); border-radius: 12px; padding: 1.25rem; min-width: 0; }
.card > * + * { margin-top: 0.75rem; }
.empty { text-align: center; padding: 3.5rem 1.5rem; }
.empty p, .alone > p { color: var(--muted); }
.alone { width: 100%; max-width: 28rem; margin: 8vh auto 0; padding: 2rem; }
.alone > :is(form, .button) { margin-top: 1.25rem; }
.badge, .tag { display: inline-block; white-space: nowrap; color: var(--muted); background: var(--sunk); }
.badge { padding: 0.1rem 0.6rem; border-radius: 1rem; font-size: 0.8rem; font-weight: 600; }
.tag { padding: 0 0.4rem; border-radius: 4px; font: 0.78rem/1.6 system-ui, sans-serif; }
.notice { padding: 0.7rem 1rem; border-radius: 8px; background: var(--sunk); }
.notice a { color: inherit; }
:is(.badge, .tag, .notice).good { color: var(--good); background: var(--good-bg); }
:is(.badge, .tag, .notice).warn { color: var(--warn); background: var(--warn-bg); }
:is(.badge, .tag, .notice).bad { color: var(--bad); background: var(--bad-bg); }

button, .button, input, select, textarea { font: inherit; color: inherit; }
button, .button {
  display: inline-flex; justify-content: center; align-items: center; min-height: 2.6rem; padding: 0 1rem;
  border: 1px solid var(--edge); border-radius: 8px; background: var(--card); font-weight: 600;
  text-decoration: none; cursor: pointer; white-space: nowrap;
}
button:hover, .button:hover { background: var(--sunk); }
:is(button, .button).primary { background: var(--accent); border-color: var(--accent); color: var(--on-accent); }
:is(button, .button).primary:hover { filter: brightness(1.1); }
button.danger { color: var(--bad); }
button.quiet { border: 0; padding: 0 0.5rem; color: var(--muted); font-weight: 500; }
input, select, textarea { width: 100%; min-height: 2.6rem; padding: 0.45rem 0.65rem; border: 1px solid var(--edge); border-radius: 8px; background: var(--card); }
input[type="checkbox"] { width: auto; min-height: 0; }
textarea { display: block; resize: vertical; }
label { font-size: 0.875rem; font-weight: 550; }
summary { cursor: pointer; }

.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: 0.55rem 0.75rem 0.55rem 0; text-align: left; vertical-align: top; overflow-wrap: break-word; }
th { color: var(--muted); font-size: 0.8rem; font-weight: 550; }
td { border-top: 1px solid var(--line); }
.fields > div { display: grid; grid-template-columns: 6.5rem minmax(0, 1fr); gap: 0.75rem; padding: 0.25rem 0; }
.fields dl.value > div:has(> dt) { padding: 0; border: 0; }
.fields > div > dt { color: var(--muted); }

dl.value div:has(> dt) { display: grid; grid-template-columns: minmax(5rem, 28%) minmax(0, 1fr); gap: 0 1rem; padding: 0.45rem 0; }
dl.value > div + div { border-top: 1px solid var(--line); }
.value dt { color: var(--muted); }
/* Stacked accents must not paint over the next row. */
.value :is(dt, dd) { overflow: clip; overflow-clip-margin: 4px; }
dl.value div.nest:has(> dt) { display: block; }
.nest > dd { margin-top: 0.2rem; padding-left: 0.9rem; border-left: 2px solid var(--line); }
dl.value .nest div:has(> dt) { padding: 0.15rem 0; }
dl.value .nest .nest .nest .nest div:has(> dt) { grid-template-columns: minmax(0, 2fr) minmax(0, 1fr); }
.string, .literal { font: 0.9rem/1.6 var(--mono); }
.string::before, .string::after { content: '"'; color: var(--muted); }
.literal { color: var(--accent); font-weight: 600; }
.long { max-height: 20rem; overflow-y: auto; padding: 0.5rem 0.75rem; border: 1px solid var(--line); border-radius: 8px; }
.cut { padding: 0.1rem 0.4rem; border-radius: 4px; font: 600 0.85rem system-ui, sans-serif; color: var(--warn); background: var(--warn-bg); }

.inbox, .decide ul { list-style: none; padding: 0; }
.inbox > li { position: relative; display: grid; grid-template-columns: minmax(0, 1fr) auto; gap: 0.75rem 2rem; margin: 0; padding: 1.1rem 1.25rem; }
.inbox > li + li { border-top: 1px solid var(--line); }
.inbox > li:hover { background: color-mix(in srgb, var(--sunk) 50%, transparent); }
.inbox h2 { font-size: 1.05rem; }
.inbox h2 a { color: inherit; text-decoration: none; outline: 0; }
.inbox h2 a::after { content: ""; position: absolute; inset: 0; border-radius: 11px; }
.inbox h2 a:focus-visible::after { outline: 2px solid var(--accent); }
:is(h1, h2) .muted { font-weight: 400; }
.what { display: grid; grid-template-columns: minmax(0, 1fr); gap: 0.2rem; align-content: start; }
.when { display: grid; gap: 0.3rem; justify-items: end; align-content: start; }
.glimpse { margin-top: 0.3rem; }
.glimpse dl.value { display: contents; }
.glimpse dl.value > div:has(> dt) { display: flex; gap: 0.4rem; align-items: baseline; padding: 0; border: 0; font-size: 0.85rem; }
.glimpse dt { flex: none; max-width: 12rem; }
.glimpse :is(.string, .literal) { font-size: 0.82rem; }
.glimpse { display: flex; flex-wrap: wrap; align-items: baseline; gap: 0.1rem 1.1rem; }
.pips { white-space: nowrap; font-weight: 550; }
.pips i { display: inline-block; width: 0.7em; height: 0.7em; margin-right: 0.2em; border: 1.5px solid var(--edge); border-radius: 50%; }
.pips i.on { background: var(--good); border-color: var(--good); }
.back { justify-self: start; padding-block: 0.15rem; text-decoration: none; }
.why { padding-left: 0.8rem; border-left: 3px solid var(--warn); }
.prose .string { font: inherit; }
.decide { scroll-margin-top: 16rem; position: sticky; top: 1rem; max-height: calc(100vh - 2rem); overflow-y: auto; }
.decide .stack { gap: 0.75rem; }
.decide textarea { margin-top: 0.25rem; }
.decide > .button { width: 100%; }
.votes li { padding: 0.65rem 0; border-top: 1px solid var(--line); }
.votes li:last-child { padding-bottom: 0; }
.comment { margin-top: 0.35rem; padding: 0.45rem 0.7rem; border-radius: 8px; background: var(--sunk); }
.buttons { display: grid; grid-template-columns: 1fr 1fr; gap: 0.75rem; }
.buttons:empty { display: none; }

@media (max-width: 56rem) {
  .decide { position: static; max-height: none; }
  .columns { grid-template-columns: minmax(0, 1fr); }
}
@media (max-width: 40rem) {
  .top > div, main { padding-inline: 1rem; }
  .top > div { gap: 0 1rem; }
  .inbox > li { grid-template-columns: minmax(0, 1fr); padding: 1rem; }
  .when { display: flex; flex-wrap: wrap; align-items: center; gap: 0.25rem 0.75rem; }
  dl.value div:has(> dt):has(> dd > .long) { display: block; }
  .top nav { order: 1; width: 100%; }
  main { padding-top: 1.25rem; }
  .card:not(.inbox, .alone, .empty) { padding: 1rem; }
  .alone, .empty { padding: 2rem 1.25rem; }
  input, select, textarea { font-size: 1rem; }
}
`;
