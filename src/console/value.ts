// Arguments and facts, laid out to be read. What does not fit is counted, and linked to.
import { html } from "hono/html";
import { MASK, stepTo } from "../gate/details.ts";
import type { Details } from "../log/receipt.ts";
import type { Html } from "./context.ts";
import { count, isHidden, text } from "./text.ts";

export interface ValueOptions {
  /** The value's JSON Pointer within its details, such as "/args". */
  at: string;
  types?: Details["types"];
  /** Where all of it can be read, if it is too large for a page. */
  whole: string;
  /** Called if any of it is left out. */
  onCut?(): void;
}

type Entry = [key: string, value: unknown];

/** Room is counted in characters, and a row takes this many. */
const ROW = 100;
const ROOM = 200_000;
const MAX_KEY = 2000;
const MAX_MARKS = 2000;
const LEAST_MARKS = 5;
const MAX_GLIMPSE = 60;
const FOLD = 1200;
/** Below this, rows are named by their path, since there is no width left to indent. */
const MAX_INDENT = 4;
const LOOKALIKE =
  /\p{sc=Latin}[\p{sc=Cyrillic}\p{sc=Greek}]|[\p{sc=Cyrillic}\p{sc=Greek}]\p{sc=Latin}/u;

export function value(data: unknown, options: ValueOptions): Html {
  const cut = (n: number, noun: string): Html => {
    options.onCut?.();
    return html`<a class="cut" href="${options.whole}">${count(n, `more ${noun}`)} not shown here</a>`;
  };

  // Marks and paths take more of a page than the characters behind them, so they are counted too.
  let marks = MAX_MARKS;
  let paths = ROOM;

  /** The text that fits, and what is to be said after it. */
  function words(string: string, room: number): [shown: Html, notes: Html] {
    let end = 0;
    marks = Math.max(marks, LEAST_MARKS);
    for (const char of string) {
      if (end >= room || (char !== "\n" && isHidden(char) && marks-- === 0)) break;
      end += char.length;
    }
    const shown = string.slice(0, end);
    const rest = end < string.length && html` ${cut(string.length - end, "character")}`;
    const doubt = LOOKALIKE.test(shown) && html` <span class="tag warn">mixed alphabets</span>`;
    return [text(shown), html`${rest}${doubt}`];
  }

  function leaf(part: unknown, at: string, room: number): Html {
    const type = options.types?.[at];
    if (type === "undefined" || part === undefined) return html`<span class="tag">not set</span>`;
    if (part === MASK) return html`<span class="tag">masked</span>`;
    if (typeof part === "object" && part !== null) {
      return html`<span class="tag">empty ${Array.isArray(part) ? "list" : "object"}</span>`;
    }
    if (typeof part !== "string") return html`<span class="literal">${String(part)}</span>`;
    if (type) {
      const exact =
        type === "date"
          ? part.replace(/(T00:00:00)?(\.000)?Z$/, " UTC").replace(/T(?=\d)/, " ")
          : part;
      return html`<span class="literal">${words(exact, room)}</span> <span class="tag">${type}</span>`;
    }
    const [shown, notes] = words(part, room);
    const quoted = html`<span class="string">${shown}</span>`;
    if (part.length <= FOLD && part.split("\n", 21).length <= 20) return html`${quoted}${notes}`;
    return html`<div class="long" tabindex="0">${quoted}</div>
      <span class="muted small">${count(part.length, "character")}, in a box that scrolls</span>${notes}`;
  }

  function rows(parent: object, at: string, room: number, depth: number, path?: Html): Html[] {
    const isList = Array.isArray(parent);
    const all = Object.keys(parent);
    const shown = all
      .slice(0, Math.max(1, Math.floor(room / ROW / 2)))
      .map((key): Entry => [key, (parent as Record<string, unknown>)[key]]);
    const shares = share(room, shown);
    const laid = shown.flatMap(([key, part], i) => {
      const own = Math.max(ROW, shares[i] ?? 0);
      const pointer = at + stepTo(key);
      const step = isList
        ? html`<span class="muted">#${Number(key) + 1}</span>`
        : key === ""
          ? html`<span class="tag">no name</span>`
          : html`${words(key, Math.min(own, MAX_KEY))}`;
      const name = path ? html`${path} <span class="muted">›</span> ${step}` : step;
      if (!hasParts(part)) {
        return html`<div><dt>${name}</dt><dd>${leaf(part, pointer, own)}</dd></div>`;
      }
      if (depth >= MAX_INDENT) {
        const { length } = Object.keys(part);
        const cost = String(name).length * length;
        if (cost > paths)
          return html`<div><dt>${name}</dt><dd>${cut(length, nounFor(part))}</dd></div>`;
        paths -= cost;
        return rows(part, pointer, own - ROW, depth + 1, name);
      }
      const inner = rows(part, pointer, own - ROW, depth + 1);
      return html`<div class="nest"><dt>${name}</dt><dd><dl>${inner}</dl></dd></div>`;
    });
    if (all.length === shown.length) return laid;
    const rest = cut(all.length - shown.length, nounFor(parent));
    return [...laid, html`<div><dt>${path} …</dt><dd>${rest}</dd></div>`];
  }

  return hasParts(data)
    ? html`<dl class="value">${rows(data, options.at, ROOM, 0)}</dl>`
    : html`<div class="value">${leaf(data, options.at, ROOM)}</div>`;
}

/** The first short fields on one line, and how many are left out. */
export function glimpse(data: unknown, options: Pick<ValueOptions, "at" | "types">): Html {
  const all = hasParts(data) ? Object.entries(data) : [];
  const shown = all
    .filter(
      ([key, part]) =>
        !hasParts(part) && key.length + (typeof part === "string" ? part.length : 0) <= MAX_GLIMPSE,
    )
    .slice(0, 4);
  const rest = all.length - shown.length;
  return html`<div class="glimpse">${shown.length > 0 && value(Object.fromEntries(shown), { ...options, whole: "" })}${
    rest > 0 && html`<span class="muted small">+ ${count(rest, "more field")}</span>`
  }</div>`;
}

function nounFor(parent: object): string {
  return Array.isArray(parent) ? "item" : "field";
}

function hasParts(part: unknown): part is object {
  return typeof part === "object" && part !== null && Object.keys(part).length > 0;
}

/** Small parts get all that they need, so that padding cannot push an amount off the page. */
function share(room: number, entries: Entry[]): number[] {
  const needs = entries.map(([key, part], i) => ({ i, need: key.length + sizeOf(part, room) }));
  const shares: number[] = [];
  let left = room;
  for (const [n, { i, need }] of needs.sort((a, b) => a.need - b.need).entries()) {
    shares[i] = Math.floor(Math.min(need, left / (needs.length - n)));
    left -= shares[i];
  }
  return shares;
}

/** It stops counting at `most`. */
function sizeOf(part: unknown, most: number): number {
  let size = 2 * ROW + (typeof part === "string" ? part.length : 0);
  if (typeof part !== "object" || part === null) return size;
  for (const key in part) {
    if (size >= most) break;
    size += key.length + sizeOf((part as Record<string, unknown>)[key], most - size);
  }
  return size;
}
