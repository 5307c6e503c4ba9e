import { isRecord } from "../log/json.ts";

/** A misspelt option would leave a check quietly weaker, so it is refused. */
export function assertKnownKeys(subject: string, options: unknown, known: readonly string[]): void {
  const list = known.join(", ");
  if (!isRecord(options)) throw new TypeError(`${subject} takes an object with any of: ${list}`);
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown !== undefined) {
    throw new TypeError(`${subject} has no option "${unknown}". It has ${list}`);
  }
}
