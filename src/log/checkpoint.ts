// C2SP tlog-checkpoint: a signed note that states a log's origin, size and root.
import { fromBase64 } from "./base64.ts";
import { LogFormatError } from "./format-error.ts";
import type { PublicKey } from "./keys.ts";
import { HASH_SIZE, type TreeHead } from "./merkle.ts";
import { openNote } from "./note.ts";

export interface Checkpoint extends TreeHead {
  origin: string;
}

export function checkpointText({ origin, size, root }: Checkpoint): string {
  return `${origin}\n${size}\n${root.toString("base64")}\n`;
}

/** Reads a checkpoint that one of the keys signed, and throws for any other. */
export function openCheckpoint(note: string, keys: readonly PublicKey[]): Checkpoint {
  return parseCheckpoint(openNote(note, keys));
}

/** What a checkpoint claims, for a reader with no key. Nothing vouches for it. */
export function readCheckpoint(note: string): Checkpoint {
  return parseCheckpoint(note.slice(0, note.lastIndexOf("\n\n") + 1));
}

function parseCheckpoint(text: string): Checkpoint {
  const [origin, sizeLine, rootLine, ...extensions] = text.slice(0, -1).split("\n");
  const size = parseCount(sizeLine);
  const root = fromBase64(rootLine ?? "");
  if (!origin || size === undefined || root?.length !== HASH_SIZE || extensions.includes("")) {
    throw new LogFormatError("its text is not a checkpoint");
  }
  return { origin, size, root };
}

/** A decimal with no sign and no leading zero. */
export function parseCount(text: string | undefined): number | undefined {
  return /^(0|[1-9]\d{0,14})$/.test(text ?? "") ? Number(text) : undefined;
}
