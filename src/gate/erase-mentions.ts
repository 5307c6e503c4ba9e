// Finds a value, such as a customer's id, in a receipt's details.

/** "part" is inside a longer id, as `cust-1` is in `cust-12`, which is probably someone else's. */
export type Mention = "whole" | "part" | undefined;

/** Scripts without case, such as Chinese, put no spaces around an id. */
const LETTER = String.raw`[\p{Cased}\p{N}]`;
const JOINER = "[-_.@+]?";

/** Case is ignored. The answer is for the details' JSON text. */
export function mentionsOf(value: string): (details: string) => Mention {
  const literal = value.normalize().replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const part = new RegExp(literal, "iu");
  const whole = new RegExp(`(?<!${LETTER}${JOINER})${literal}(?!${JOINER}${LETTER})`, "iu");
  return (details) => {
    const texts = textsIn(details).filter((text) => part.test(text));
    if (texts.length === 0) return undefined;
    return texts.some((text) => whole.test(text)) ? "whole" : "part";
  };
}

/** Every string, number and field name, but for those that are ours. */
function textsIn(details: string): string[] {
  let pending: unknown[];
  try {
    const { salt: _salt, types: _types, ...data } = JSON.parse(details);
    pending = Object.values(data);
  } catch {
    // Damaged details may hold the value too.
    return [details];
  }
  const texts: string[] = [];
  while (pending.length > 0) {
    const value = pending.pop();
    if (typeof value === "string" || typeof value === "number") {
      texts.push(String(value).normalize());
    } else if (typeof value === "object" && value !== null) {
      for (const part of Array.isArray(value) ? value : Object.entries(value)) pending.push(part);
    }
  }
  return texts;
}
