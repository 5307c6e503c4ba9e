// Finds destinations in free text. What is found is kept as it was written, invisible characters and
// look-alikes included, so that a disguised value never equals a trusted one. Each pass is linear.
import { charge } from "../cel/meter.ts";

const CHARACTERS_PER_STEP = 8;
const HIDDEN = String.raw`\p{Cf}\p{Default_Ignorable_Code_Point}`;
const LETTER = String.raw`\p{L}\p{N}\p{M}\p{So}${HIDDEN}`;
const DOTS = ".。．｡․﹒";
const TRAILING = `${DOTS},;:!?'"\`*)]}”’»…`;

const POSSESSIVE = /['’]s$/;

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
    address = address.replace(POSSESSIVE, "");
    const isMention = /^@[\p{L}\p{N}_-]*$/u.test(address) && !/[")]/.test(text.charAt(index - 1));
    if (!isMention) found.push(address);
  }
  return found;
}

// Browsers take backslashes for slashes, and need none after these schemes.
const LEAD = String.raw`(?:[/\\]{2,}|(?:https?|ftp|wss?):[/\\]*)`;
const AUTHORITY = new RegExp(String.raw`${LEAD}([^\p{White_Space}/\\?#<>"]*)`, "giu");
const WHOLE_URL = new RegExp(String.raw`^[\0- ]*${LEAD}([^/\\?#]*)`, "i");
const ATTRIBUTE = /=\s{0,8}(?:"([^"]*)"|'([^']*)')/g;
const NAME = new RegExp(`[${LETTER}${DOTS}_%-]+`, "gu");
const DOT = new RegExp(`[${DOTS}]|%2e`, "i");
/** None of these is a top-level domain, and nor is the end of a measure such as 1.5GB. */
const NO_DOMAIN =
  /^(csv|docx?|gif|html?|jpe?g|json|pdf|php|png|pptx?|svg|txt|xlsx?|xml|ya?ml|(?!0x)\d+[a-z]+)$/i;

/** A text may be sent as it is, or rendered first, and a link can lead elsewhere in each. */
function hosts(text: string): string[] {
  return [...new Set([text, rendered(text)])].flatMap((each) => [
    ...linked(each),
    ...named(each),
    ...requested(each),
  ]);
}

const ESCAPE = /&#(\d+);?|&#x([\da-f]+);?|%(2f|3[af]|23)|&([a-z]{3,7});|\\([!-/:-@[-`{-~])/gi;
const ENTITIES = new Map(
  Object.entries({
    period: ".",
    colon: ":",
    sol: "/",
    bsol: "\\",
    commat: "@",
    Tab: "\t",
    NewLine: "\n",
  }),
);

/** Undoes the escapes of HTML and Markdown, and those that part a URL inside another. */
function rendered(text: string): string {
  return text.replace(ESCAPE, (whole, decimal, hex, percent, entity, escaped) => {
    charge(1);
    if (entity || escaped) return escaped ?? ENTITIES.get(entity) ?? whole;
    const code = decimal ? Number(decimal) : Number.parseInt(hex ?? percent, 16);
    return code <= 0x10ffff ? String.fromCodePoint(code) : whole;
  });
}

function hostOf(authority: string): string[] {
  const written = authority.slice(authority.lastIndexOf("@") + 1);
  // No host holds these, and markup puts them right after a link.
  const [host = ""] = written.startsWith("[") ? [written] : written.split(/[|[]/, 1);
  const bare = trimEnd(host, host.startsWith("[") ? TRAILING.replace("]", "") : TRAILING);
  return bare ? [bare.replace(POSSESSIVE, "").replace(/:\d{1,5}$/, "")] : [];
}

function* linked(text: string): Generator<string> {
  for (const [, authority = ""] of runs(text, AUTHORITY)) {
    yield* hostOf(authority);
    // Markup may end the link before an `@`, and what looks like a user's name is then the host.
    for (const { index } of authority.includes("@") ? authority.matchAll(/[|)\]'`*]/g) : []) {
      charge(1 + index / CHARACTERS_PER_STEP);
      yield* hostOf(authority.slice(0, index));
    }
  }
}

function* named(text: string): Generator<string> {
  for (const { 0: run, index } of runs(text, NAME)) {
    const name = trimEnd(run, `${DOTS}_-`).replace(/^[._-]+/, "");
    const labels = name.split(DOT);
    const last = labels.at(-1)?.normalize("NFKC") ?? "";
    const after = text.slice(index + run.length, index + run.length + 64);
    const isMailbox = /^(\+[\w-]+)?@/.test(after) && !/^www\./i.test(name);
    if (labels.length < 2 || isMailbox || NO_DOMAIN.test(last)) continue;
    if (/^\d+$/.test(last) ? labels.length >= 4 || after.startsWith("/") : last.length > 1)
      yield name;
  }
}

/** Given a whole text or an attribute, a URL parser drops tabs and line ends, and reads past spaces to an `@`. */
function* requested(text: string): Generator<string> {
  const values = [...runs(text, ATTRIBUTE)].map(([, double, single]) => double ?? single ?? "");
  for (const url of [text, ...values]) {
    const authority = WHOLE_URL.exec(url.replace(/[\t\n\r]/g, ""))?.[1] ?? "";
    yield* hostOf(authority.trimEnd()).filter((host) => !/[\s<>]/.test(host));
  }
}

const TOKEN = new RegExp(`[${LETTER}]+`, "gu");
const JOINT = /^[\p{White_Space}\p{Pd}./_·•−]+$/u;
const MAX_JOINT = 8;
const UNSEEN = new RegExp(`[${HIDDEN}]`, "gu");
const YEAR = String.raw`(19|20)\d\d`;
const DAY = String.raw`${YEAR}[-/](0[1-9]|1[0-2])[-/][0-3]\d|[0-3]\d[./][0-3]\d[./]${YEAR}`;
const DATE = String.raw`(${DAY})([ T][0-2]\d)?`;
const DATES = new RegExp(String.raw`^${DATE}( ?[\p{Pd}/] ?${DATE})?$`, "u");
const IBAN_HEAD = /^[A-Z]{2}\d\d/;
/** Its last group is short, so what follows is no part of it. */
const ENDED_IBAN = /^[A-Z]{2}\d\d( [A-Z\d]{4}){3,7} [A-Z\d]{1,3}$/;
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
      last?.isOpen &&
      index - last.end <= MAX_JOINT &&
      JOINT.test(text.slice(last.end, index)) &&
      !isApart(
        text.slice(last.start, Math.min(last.end, last.start + 64)),
        text.slice(index, index + 20),
      );
    const isBank =
      canJoin && seen.length === 4 && /^[a-z]{2}\d\d.$/i.test(text.slice(last.start, index));
    if (canJoin && (isGroup || isBank || seen === "")) last.end = end;
    else if (hasDigit) {
      // An IBAN that is cut in an odd place goes on, and one of full length does not.
      const isCut = seen.length >= LEAST_DIGITS && seen.length < 15 && IBAN_HEAD.test(seen);
      spans.push({ start: index, end, isOpen: isGroup || isCut });
    }
  }
  return spans
    .map(({ start, end }) => text.slice(start, end))
    .filter((span) => {
      const digits = span.replace(/\P{N}/gu, "").length;
      const isIban = span.length >= 15 && IBAN_HEAD.test(span);
      return isIban || (digits >= LEAST_DIGITS && !DATES.test(span));
    });
}

/** An amount beside an IBAN in groups is no part of it. */
function isApart(span: string, next: string): boolean {
  return (
    ENDED_IBAN.test(span) || (/^[\d.]{1,7}$/.test(span) && /^[A-Z]{2}\d\d( \w{4}){3}/.test(next))
  );
}

export const FINDERS = new Map([
  ["addresses", addresses],
  ["hosts", hosts],
  ["accounts", accounts],
]);
