// Text that someone else wrote. `html` escapes markup; this shows what the eye would miss.
import { html, raw } from "hono/html";
import { printable } from "../gate/plain-text.ts";
import type { Html } from "./context.ts";

const NOT_PLAIN = /([^\x20-\x7e])/u;
/** Spaces that are not the space, halves of a character, blanks, and our own sign for a new line. */
const BLANK = /[\p{Zs}\p{Cs}\u2800\ufffc↵]/u;

export function isHidden(char: string): boolean {
  return char !== " " && (BLANK.test(char) || printable(char) !== char);
}

/** It cannot reorder its neighbours, and each invisible character stands as its code. */
export function text(value: string | undefined): Html {
  const parts = (value ?? "").split(NOT_PLAIN).map((part, i) => {
    if (part === "\n") return "↵\n";
    if (i % 2 === 0 || !isHidden(part)) return part;
    const code = part.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
    return raw(`<mark>U+${code}</mark>`);
  });
  return html`<bdi dir="ltr">${parts}</bdi>`;
}

/** The same for an id, such as a tool's or a rule's. */
export function code(value: string | undefined): Html {
  return html`<code>${text(value)}</code>`;
}

export function count(n: number, noun: string): string {
  return `${n.toLocaleString("en-US")} ${noun}${n === 1 ? "" : "s"}`;
}
