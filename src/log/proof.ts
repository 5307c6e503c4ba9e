// C2SP tlog-proof: one receipt's path to a signed checkpoint.
import { fromBase64 } from "./base64.ts";
import { openCheckpoint, parseCount } from "./checkpoint.ts";
import { LogFormatError } from "./format-error.ts";
import { canonicalJson } from "./json.ts";
import { type PublicKey, parsePublicKey } from "./keys.ts";
import { leafHash, verifyInclusion } from "./merkle.ts";
import { MAX_NOTE_LENGTH } from "./note.ts";
import type { Receipt } from "./receipt.ts";
import { inclusionRanges, type Tree } from "./tree.ts";

const HEADER = "c2sp.org/tlog-proof@v1";

export function formatProof(tree: Tree, index: number, checkpoint: string): string {
  let proof = `${HEADER}\nindex ${index}\n`;
  for (const range of inclusionRanges(index, tree.size)) {
    proof += `${tree.hash(range).toString("base64")}\n`;
  }
  return `${proof}\n${checkpoint}`;
}

/**
 * Whether the receipt is in a log that the key signed. It needs no store and no network.
 * A damaged receipt or proof gives false; only a malformed key throws.
 */
export function verifyReceipt(
  decision: { receipt: Receipt; proof?: string },
  publicKey: string | readonly string[],
): boolean {
  const keys = [publicKey].flat().map(parsePublicKey);
  try {
    return isProven(canonicalJson(decision.receipt), decision.proof ?? "", keys);
  } catch {
    return false;
  }
}

function isProven(receipt: string, proof: string, keys: PublicKey[]): boolean {
  const blank = proof.indexOf("\n\n");
  if (blank < 0 || blank > MAX_NOTE_LENGTH) throw new LogFormatError("it is not a proof");
  const [header, ...lines] = proof.slice(0, blank).split("\n");
  if (lines[0]?.startsWith("extra ")) lines.shift();
  const index = parseCount(/^index (.*)$/.exec(lines.shift() ?? "")?.[1]);
  const path = lines.map((line) => fromBase64(line) ?? Buffer.of());
  if (header !== HEADER || index === undefined) throw new LogFormatError("it is not a proof");
  const head = openCheckpoint(proof.slice(blank + 2), keys);
  return verifyInclusion(leafHash(receipt), index, head, path);
}
