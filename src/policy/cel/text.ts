// Functions on text, where the evaluator's own differ from CEL's or know no bounds.
import { RE2JS } from "re2js";
import { CHARACTERS_PER_STEP, charge } from "./meter.ts";
import { fail, kindOf, nameOf } from "./values.ts";

const patterns = new Map<string, RE2JS>();

/** Patterns are literals of a policy, so the cache is as small as the policy. Throws for a bad one. */
export function compilePattern(source: string): RE2JS {
  const pattern = patterns.get(source) ?? RE2JS.compile(source);
  patterns.set(source, pattern);
  return pattern;
}

function indexOf(text: string, part: string): number {
  // A search can slow to the product of the lengths once the part outgrows the engine's tables.
  charge((text.length / 256) * Math.max(1, part.length / 64));
  return text.indexOf(part);
}

// The evaluator's own would fold the Kelvin sign into "k".
function recase(text: string, from: "A" | "a"): string {
  if (!/[^\0-\x7f]/.test(text)) return from === "A" ? text.toLowerCase() : text.toUpperCase();
  const first = from.charCodeAt(0);
  const units = Buffer.from(text, "utf16le");
  for (let i = 0; i < units.length; i += 2) {
    const low = units[i] ?? 0;
    if (units[i + 1] === 0 && low >= first && low < first + 26) units[i] = low ^ 32;
  }
  return units.toString("utf16le");
}

// JavaScript's own takes U+FEFF and leaves U+0085.
function trim(text: string): string {
  const start = text.search(/\P{White_Space}/u);
  if (start < 0) return "";
  let end = text.length;
  for (; /\p{White_Space}/u.test(text.charAt(end - 1)); end--) charge(1);
  return text.slice(start, end);
}

/** By signature. The lowering has already charged for one pass over the text, where one is made. */
export const TEXT_HELPERS: Record<string, (...args: never[]) => unknown> = {
  "_lowerAscii(string): string": (text: string) => recase(text, "A"),
  "_upperAscii(string): string": (text: string) => recase(text, "a"),
  "_trim(string): string": trim,
  "_contains(string, string): bool": (text: string, part: string) => indexOf(text, part) >= 0,
  "_indexOf(string, string): int": (text: string, part: string) => BigInt(indexOf(text, part)),

  "_split(string, string): list<string>": (text: string, separator: string) => {
    // Pay for the parts before they are made.
    for (let at = -1; at < text.length; ) {
      charge(1 / 2 + separator.length / CHARACTERS_PER_STEP);
      at = text.indexOf(separator, at + (separator.length || 1));
      if (at < 0) break;
    }
    return text.split(separator);
  },

  "_join(dyn, string): string": (items: unknown, separator: string) => {
    if (!Array.isArray(items)) return fail(`it joins ${nameOf(kindOf(items))}`);
    for (const item of items) {
      if (typeof item !== "string") fail(`it joins ${nameOf(kindOf(item))}`);
      charge((item.length + separator.length + 1) / CHARACTERS_PER_STEP);
    }
    return items.join(separator);
  },

  "_matches(string, string): bool": (text: string, source: string) => {
    const pattern = compilePattern(source);
    charge((text.length * Math.max(pattern.programSize(), 16)) / 128);
    return pattern.test(text);
  },
};
