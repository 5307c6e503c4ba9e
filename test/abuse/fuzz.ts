// Damaged copies of valid input. FUZZ=100 runs a hundred times as many cases.
import fc from "fast-check";
import { vi } from "vitest";

const SCALE = Number(process.env.FUZZ ?? 1);
vi.setConfig({ testTimeout: 60_000 * SCALE });

const PIECES = [
  ...["", " ", "\n", "\n\n", "\r", "\0", "\t", "\ufeff", "\u2028", "\ud800", "é", "— ", "%", "\\"],
  ...["+", "=", "-", ".", ",", ":", ";", '"', "'", "{", "}", "[", "]", "(", "&a ", "*a", "!!"],
  ...["0", "9", "1e999", "9".repeat(20), "null", "__proto__", "\\u0000", "\\ud800"],
];
const piece = fc.oneof(fc.constantFrom(...PIECES), fc.string({ maxLength: 4 }));
const place = fc.noBias(fc.nat());
const edit = fc.tuple(place, fc.constantFrom(0, 0, 1, 1, 2, 9, 1e6), piece, fc.nat(9));

/** The text with a few cuts, insertions and repeats, or else any text. */
export function damaged(...texts: string[]): fc.Arbitrary<string> {
  const edited = fc
    .tuple(fc.constantFrom(...texts), fc.array(edit, { minLength: 1, maxLength: 3 }))
    .map(([valid, edits]) =>
      edits.reduce((text, [where, length, put, die]) => {
        const at = where % (text.length + 1);
        const middle = die === 0 ? text.slice(at, at + length).repeat(2) : put;
        return text.slice(0, at) + middle + text.slice(at + length);
      }, valid),
    );
  return fc.oneof({ arbitrary: edited, weight: 9 }, fc.string({ unit: "binary" }));
}

const odd = fc.oneof(
  fc.jsonValue({ maxDepth: 2 }),
  fc.constantFrom(undefined, null, "", "constructor", -1, 1e300, [], [null], {}, { toString: 1 }),
);

/** JSON with one member replaced or dropped, or else damaged as text. */
export function damagedJson(...values: unknown[]): fc.Arbitrary<string> {
  const texts = values.map((value) => JSON.stringify(value));
  const reshaped = fc.tuple(fc.constantFrom(...texts), place, odd).map(([text, where, put]) => {
    let members = 0;
    JSON.parse(text, () => members++);
    let left = where % members;
    return JSON.stringify(JSON.parse(text, (_, member) => (left-- === 0 ? put : member))) ?? "";
  });
  return fc.oneof(reshaped, damaged(...texts));
}

export function fuzz<T>(cases: number, input: fc.Arbitrary<T>, holds: (input: T) => unknown) {
  const property = fc.asyncProperty(input, async (each) => void (await holds(each)));
  return fc.assert(property, { seed: 8, numRuns: cases * SCALE });
}

/** What was thrown, or else what was returned. */
export async function attempt(action: () => unknown) {
  try {
    return { value: await action() };
  } catch (error) {
    return { error };
  }
}
