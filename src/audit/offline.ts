// What an auditor can check with a file and a public key alone.
import { openSigned, type Verification, type VerifyOptions, verifyWith } from "../gate/verify.ts";
import { Damage, type Entry } from "../log/checker.ts";
import { canonicalJson, digest, isRecord } from "../log/json.ts";
import { parsePublicKey } from "../log/keys.ts";
import { verifyReceipt } from "../log/proof.ts";
import type { Receipt } from "../log/receipt.ts";
import type { ProofFile } from "./prove.ts";

export type ProofVerification =
  | {
      ok: true;
      origin: string;
      size: number;
      index: number;
      receipt: Receipt;
      /** There if the file has them. They match the receipt. */
      details?: ProofFile["details"];
      /** The file's other fields, for which nothing vouches. */
      unchecked: string[];
    }
  | Extract<Verification, { ok: false }>;

/** Checks a whole JSONL export, given as batches of lines, against the checkpoint that it ends at. */
export function verifyExport(
  batches: AsyncIterable<string[]>,
  note: string,
  options: VerifyOptions,
): Promise<Verification> {
  return verifyWith(options, async (checker, keys) => {
    const head = openSigned(note, keys, "The checkpoint");
    for await (const batch of batches) {
      const lines = batch.filter((line) => line !== "");
      const covered = lines.slice(0, head.size - checker.size);
      checker.add(entriesOf(covered, checker.size));
      if (covered.length === lines.length) continue;
      checker.reach(head);
      const mend = "If the log grew, export it again with --save-checkpoint";
      throw new Damage(`The checkpoint does not cover it. ${mend}`, head.size);
    }
    checker.reach(head);
    return head;
  });
}

/** One at a time, so that the first damage is the one reported. */
function* entriesOf(lines: string[], from: number): Generator<Entry> {
  for (const [i, text] of lines.entries()) {
    const line = parseJson(text);
    // A repeated key, or digits that JSON.parse drops, would show another reader other data.
    if (!isRecord(line) || !isRecord(line.receipt) || JSON.stringify(line) !== text) {
      throw new Damage("Its line is not as `audit export` writes it", from + i);
    }
    const { index, receipt, ...details } = line;
    if (index !== from + i) {
      throw new Damage("It is missing or out of place. Only a whole export verifies", from + i);
    }
    yield {
      index,
      receipt: canonicalJson(receipt),
      details: Object.keys(details).length > 0 ? canonicalJson(details) : null,
    };
  }
}

/** Checks the text of a proof file, or of a decision that a host stored. */
export function verifyProof(text: string, publicKeys: readonly string[]): ProofVerification {
  const keys = publicKeys.map(parsePublicKey);
  const file = parseJson(text);
  try {
    if (!isRecord(file) || !isRecord(file.receipt) || typeof file.proof !== "string") {
      throw new Damage("It is neither JSON with a receipt and a proof, nor a JSONL export");
    }
    if (!readsOneWay(text, file)) {
      throw new Damage(
        "It repeats a field's name, or has a number with more digits than were signed",
      );
    }
    const { receipt, proof, details, ...others } = file as unknown as ProofFile;
    const note = proof.slice(proof.indexOf("\n\n") + 2);
    const { origin, size } = openSigned(note, keys, "The proof's checkpoint");
    if (!verifyReceipt({ receipt, proof }, publicKeys)) {
      throw new Damage("The receipt is not the one that was signed: it or its proof was changed");
    }
    if (details !== undefined && digest(canonicalJson(details)) !== receipt.details) {
      throw new Damage("Its details were changed");
    }
    const index = Number(/^index (\d+)$/m.exec(proof)?.[1]);
    return { ok: true, origin, size, index, receipt, details, unchecked: Object.keys(others) };
  } catch (error) {
    if (!(error instanceof Damage)) throw error;
    return { ok: false, damage: { message: error.message } };
  }
}

/**
 * `JSON.parse` drops a repeated key and surplus digits, which a person who reads the file would
 * believe. Layout and the order of keys are free, since a host's database may change them.
 */
function readsOneWay(text: string, parsed: unknown): boolean {
  // With the escapes gone, a quote always opens or closes a string.
  const outsideStrings = (json: string): string => json.replace(/\\./g, "").replace(/"[^"]*"/g, "");
  const keysIn = (bare: string): number => bare.split(":").length;
  const digitsOf = (number: string): string =>
    /[1-9](.*[1-9])?/.exec(number.replace(/\.|e.*/gi, ""))?.[0] ?? "";
  const bare = outsideStrings(text);
  const numbers = bare.match(/\d[\d.e+-]*/gi) ?? [];
  return (
    keysIn(bare) === keysIn(outsideStrings(JSON.stringify(parsed))) &&
    numbers.every((number) => digitsOf(number) === digitsOf(String(Number(number))))
  );
}

/** Whether a file that starts with this line is an export, and not a proof. */
export function startsExport(line: string): boolean {
  const value = parseJson(line);
  return isRecord(value) ? !("proof" in value) : line.startsWith('{"index":');
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
