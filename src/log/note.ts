// C2SP signed-note: a text, a blank line, then one line for each signature.
import { verify } from "node:crypto";
import { fromBase64 } from "./base64.ts";
import { LogFormatError } from "./format-error.ts";
import type { PublicKey } from "./keys.ts";

export const MAX_NOTE_LENGTH = 256 * 1024;
const MAX_SIGNATURES = 100;
// biome-ignore lint/suspicious/noControlCharactersInRegex: the format forbids exactly these
const FORBIDDEN = /[\x00-\x09\x0b-\x1f]/;

export function formatNote(text: string, key: PublicKey, signature: Uint8Array): string {
  return `${text}\n— ${key.name} ${Buffer.concat([key.id, signature]).toString("base64")}\n`;
}

/** Splits a note. Nothing in the answer is verified yet. */
function parseNote(note: string): {
  text: string;
  signatures: { name: string; bytes: Buffer }[];
} {
  if (note.length > MAX_NOTE_LENGTH) throw new LogFormatError("it is too long for a signed note");
  const blank = note.lastIndexOf("\n\n");
  const lines = note.slice(blank + 2).split("\n");
  const isWhole = blank >= 0 && lines.pop() === "" && lines.length > 0;
  if (!isWhole || lines.length > MAX_SIGNATURES || FORBIDDEN.test(note) || !note.isWellFormed()) {
    throw new LogFormatError("it is not a signed note");
  }
  const signatures = lines.map((line) => {
    const [, name, encoded] = /^— ([^\s+]+) (\S+)$/u.exec(line) ?? [];
    const bytes = encoded && fromBase64(encoded);
    if (!name || !bytes || bytes.length < 5) {
      throw new LogFormatError("it has a malformed signature line");
    }
    return { name, bytes };
  });
  return { text: note.slice(0, blank + 1), signatures };
}

/** Returns the note's text if one of the keys signed it, and throws otherwise. */
export function openNote(note: string, keys: readonly PublicKey[]): string {
  const { text, signatures } = parseNote(note);
  let isSigned = false;
  for (const { name, bytes } of signatures) {
    const known = keys.find((key) => key.name === name && key.id.equals(bytes.subarray(0, 4)));
    if (!known) continue;
    if (!verify(null, Buffer.from(text), known.key, bytes.subarray(4))) {
      throw new LogFormatError("its signature does not match its text");
    }
    isSigned = true;
  }
  if (!isSigned) {
    const signers = signatures.map(({ name, bytes }) => `${name}+${bytes.toString("hex", 0, 4)}`);
    throw new LogFormatError(`it is signed by ${JSON.stringify(signers[0])}, not by a trusted key`);
  }
  return text;
}
