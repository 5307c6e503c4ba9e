// When two values are the same one, and when a value stands whole in the principal's request.
import { charge } from "../cel/meter.ts";

const HOST = /^[a-z\d-]+(\.[a-z\d-]+)+$/i;
const ADDRESS = /^[\w.'+-]+@[a-z\d.-]+$/i;
const IBAN = /^[a-z]{2}\d\d([a-z\d]{11,30}|( [a-z\d]{4}){2,7}( [a-z\d]{1,3})?)$/i;
const MAX_FOLDED = 320;

const lowerAscii = (text: string): string => text.replace(/[A-Z]+/g, (s) => s.toLowerCase());

/** An id or a password that differs in case is another one. An address, a host or an IBAN is not. */
function ignoresCase(text: string): boolean {
  return text.length <= MAX_FOLDED && (ADDRESS.test(text) || HOST.test(text) || IBAN.test(text));
}

/** The one spelling under which a value is kept and looked up, if anything can vouch for it. */
export function spellingOf(value: unknown): string | undefined {
  if (typeof value === "bigint") return String(value);
  // Past this, several account numbers round to one double.
  if (typeof value === "number") {
    return Math.abs(value) <= Number.MAX_SAFE_INTEGER ? String(value) : undefined;
  }
  if (typeof value !== "string" || !/[\p{L}\p{N}]/u.test(value)) return undefined;
  return ignoresCase(value) ? lowerAscii(value).replaceAll(" ", "") : value;
}

const WINDOW = 24;
const OPENERS = /["'`*“‘„«‹「『[{\p{Sc}]*$/u;
const CLOSERS = /^[.,;:!?)\]}>"'`*”’“»›」』）…\p{Sc}]*/u;
const STARTS = /(\p{White_Space}|[(<（—，、。：])$/u;
const ENDS = /^(\p{White_Space}|[—，、。！？])/u;
const LABEL = /(^|\p{White_Space})[a-z]+:$|[(<]mailto:$/iu;
const SIGIL = /[\p{White_Space}(][#@]$/u;
/** A possessive, or the label of a link. */
const AFTER_A_NAME = /^(['’]s\p{White_Space}|\]\(|\|)/u;
const SCHEME = /(^|[\p{White_Space}(<["'])https?:\/\/$/u;
const PATH = /^(:\d{1,5})?(\/|[?#]\w|\|[^@]*>|\p{White_Space})/u;
const MARKDOWN_LABEL = /^\[[^\]]*\]\(/;
const MAX_URL = 2048;
/** A part of a number that is written with spaces, such as an IBAN or a card's. */
const GROUP = /^(\+?\d[\d.,]*|\d{3}-\d{4}|[A-Z]{4}|(?=.*\d)[A-Za-z\d]{1,4})$/;

export class RequestText {
  #folded?: string;

  constructor(private readonly text: string) {}

  /** `value` is spelt by `spellingOf`. */
  holds(value: string): boolean {
    if (!ignoresCase(value)) return this.#find(this.text, value);
    this.#folded ??= lowerAscii(this.text).replace(/[\u00a0\u202f]/g, " ");
    return (
      this.#find(this.#folded, value) ||
      (IBAN.test(value) && this.#find(this.#folded, value.replace(/.{4}(?!$)/g, "$& ")))
    );
  }

  #find(text: string, value: string): boolean {
    charge((text.length / 256) * Math.max(1, value.length / 64));
    for (let at = text.indexOf(value); at >= 0; at = text.indexOf(value, at + 1)) {
      charge(16 + value.length / 16);
      const end = at + value.length;
      // The text's own ends count as spaces, and a window's do not.
      const before = (at <= WINDOW ? " " : "") + this.text.slice(Math.max(0, at - WINDOW), at);
      const after = this.text.slice(end, end + WINDOW) + (end + WINDOW >= text.length ? " " : "");
      if (isWhole(before, this.text.slice(at, end), after) && !this.#isInPath(at)) return true;
    }
    return false;
  }

  /** Whoever made a link chose its path, where a comma or a bracket parts nothing. */
  #isInPath(at: number): boolean {
    let start = at;
    while (start > at - MAX_URL && /[!#-;=?-~]/.test(this.text.charAt(start - 1))) start--;
    charge((at - start) / 8);
    const word = this.text.slice(start, at).replace(MARKDOWN_LABEL, "");
    return /:\/\/[^/?#]*[/?#]/.test(word);
  }
}

function isWhole(before: string, value: string, after: string): boolean {
  const left = before.replace(OPENERS, "");
  const right = after.replace(CLOSERS, "");
  const isHost = HOST.test(value) && /[a-z]/i.test(value);
  if (isHost && SCHEME.test(lowerAscii(before))) return ENDS.test(right) || PATH.test(after);

  // A comma parts the items of a list, unless it stands between digits.
  const starts =
    STARTS.test(left) ||
    (/[,;]$/.test(left) && !(/\p{N},$/u.test(before) && /^\d/.test(value))) ||
    (ignoresCase(value) ? LABEL.test(left) : SIGIL.test(before));
  const ends =
    ENDS.test(right) ||
    (/^["'>)]?[,;]/.test(after) && !(/^,\p{N}/u.test(after) && /\d$/.test(value))) ||
    (isHost && after.startsWith("/")) ||
    (ADDRESS.test(value) && AFTER_A_NAME.test(after));
  if (!starts || !ends) return false;

  return !continues(before, value, after);
}

/** Whether it is some of the groups of a longer number. */
function continues(before: string, value: string, after: string): boolean {
  const words = value.split(/\p{Zs}/u);
  const [first = "", last = ""] = [words[0], words.at(-1)];
  const previous = /([\w+]+|\(\d{2,4}\))[\p{Zs}\t]+$/u.exec(before)?.[1]?.replace(/[()]/g, "");
  const next = /^[\p{Zs}\t]+(\w+)/u.exec(after)?.[1];
  // An IBAN shows where it starts, and a short last group where it ends.
  const isIban = words.length > 1 && IBAN.test(words.join(" "));
  const starts = isIban && !/[a-z]{2}\d\d(\s\w{4})*\s$/i.test(before);
  // No number in groups starts with digits and goes on in letters, as "order 4711 ASAP" does.
  const ends = (isIban && last.length < 4) || (/^\d+$/.test(value) && /^[A-Z]+$/.test(next ?? ""));
  return (!starts && areGroups(previous, first)) || (!ends && areGroups(last, next));
}

function areGroups(one = "", other = ""): boolean {
  return GROUP.test(one) && GROUP.test(other) && /\d/.test(one + other);
}
