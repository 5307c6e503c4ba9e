// Finds destinations in free text. What is found is kept as it was written, invisible characters and
// look-alikes included, so that a disguised value never equals a trusted one. Each pass is linear.
import { charge } from "../cel/meter.ts";

const CHARACTERS_PER_STEP = 8;
const HIDDEN = String.raw`\p{Cf}\p{Default_Ignorable_Code_Point}`;
const LETTER = String.raw`\p{L}\p{N}\p{M}\p{So}${HIDDEN}`;
const DOTS = ".。．｡․﹒";
const TRAILING = `${DOTS},;:!?'"\`*)]}”’»…`;

function* runs(text: string, pattern: RegExp): Generator<RegExpExecArray> {
  charge(text.length / CHARACTERS_PER_STEP);
  for (const match of text.matchAll(pattern)) {
    charge(1);
    yield match;
  }
}

/** A pattern that ends in `+$` would take quadratic time. */
function trimEnd(text: string, characters: string): string {
  let end = text.length;
  while (end > 0 && characters.includes(text.charAt(end - 1))) end--;
  return text.slice(0, end);
}

const WORD = /[^\p{White_Space}<>()[\]{}",;:“”‘«»]+/gu;
const AT = /[@＠﹫]|%40|&#0*64|&#x0*40|&commat/i;

function addresses(text: string): string[] {
  const found: string[] = [];
  for (const { 0: word, index } of runs(text, WORD)) {
    if (!AT.test(word)) continue;
    let address = trimEnd(word, TRAILING);
    // A quote can begin a mailbox's name, so it is dropped only as one of a pair.
    const quote = /^['`*]{1,3}/.exec(address)?.[0];
    if (quote && word.includes(quote, address.length)) address = address.slice(quote.length);
    const isMention = /^@[\w-]*$/.test(address) && !/[")]/.test(text.charAt(index - 1));
    if (!isMention) found.push(address);
  }
  return found;
}

// Browsers take backslashes for slashes, and need none after these schemes.
const AUTHORITY = /(?:[/\\]{2,}|(?:https?|ftp|wss?):[/\\]*)([^\p{White_Space}/\\?#<>"]*)/giu;
const NAME = new RegExp(`[${LETTER}${DOTS}_%-]+`, "gu");
const DOT = new RegExp(`[${DOTS}]|%2e`, "i");
/** None of these is a top-level domain. */
const FILE_TYPE = /^(csv|docx?|gif|html?|jpe?g|json|pdf|php|png|pptx?|svg|txt|xlsx?|xml|ya?ml)$/i;

function hosts(text: string): string[] {
  const found: string[] = [];
  for (const [, authority = ""] of runs(text, AUTHORITY)) {
    const host = authority.slice(authority.lastIndexOf("@") + 1);
    const bare = trimEnd(host, host.startsWith("[") ? TRAILING.replace("]", "") : TRAILING);
    if (bare) found.push(bare.replace(/:\d{1,5}$/, ""));
  }
  for (const { 0: run, index } of runs(text, NAME)) {
    const name = trimEnd(run, `${DOTS}_-`).replace(/^[._-]+/, "");
    const labels = name.split(DOT);
    const last = labels.at(-1) ?? "";
    const isMailbox = text[index + run.length] === "@" && !/^www\./i.test(name);
    if (labels.length < 2 || isMailbox || FILE_TYPE.test(last)) continue;
    const isNumeric = /^\d+$/.test(last);
    const hasPath = text[index + run.length] === "/";
    if (isNumeric ? labels.length >= 4 || hasPath : last.length > 1) found.push(name);
  }
  return found;
}

const TOKEN = new RegExp(`[${LETTER}]+`, "gu");
const JOINT = /^[\p{White_Space}\p{Pd}./_]{1,3}$/u;
const UNSEEN = new RegExp(`[${HIDDEN}]`, "gu");
const DATE = /^(19|20)\d\d-(0[1-9]|1[0-2])-[0-3]\d([ T][0-2]\d)?$/;
const LEAST_DIGITS = 8;

function accounts(text: string): string[] {
  const spans: { start: number; end: number; isOpen: boolean }[] = [];
  for (const { 0: token, index } of runs(text, TOKEN)) {
    const seen = token.replace(UNSEEN, "");
    const last = spans.at(-1);
    const hasDigit = /\p{N}/u.test(seen);
    const isGroup = hasDigit ? seen.length <= 4 || !/\P{N}/u.test(seen) : /^[A-Z]{4}$/.test(seen);
    const end = index + token.length;
    const canJoin =
      last?.isOpen && index - last.end <= 3 && JOINT.test(text.slice(last.end, index));
    const isBank =
      canJoin && seen.length === 4 && /^[a-z]{2}\d\d.$/i.test(text.slice(last.start, index));
    if (canJoin && (isGroup || isBank || seen === "")) last.end = end;
    else if (hasDigit) spans.push({ start: index, end, isOpen: isGroup });
  }
  return spans
    .map(({ start, end }) => text.slice(start, end))
    .filter((span) => {
      const digits = span.replace(/\P{N}/gu, "").length;
      const isIban = span.length >= 15 && /^[A-Z]{2}\d\d/.test(span);
      return isIban || (digits >= LEAST_DIGITS && !DATE.test(span));
    });
}

export const FINDERS = new Map([
  ["addresses", addresses],
  ["hosts", hosts],
  ["accounts", accounts],
]);
