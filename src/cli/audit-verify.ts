import { type Command, Option } from "commander";
import {
  type ProofVerification,
  startsExport,
  verifyExport,
  verifyProof,
} from "../audit/offline.ts";
import { type Verification, verifyLog } from "../gate/verify.ts";
import { linesOf, readNote, textOf } from "./audit-files.ts";
import { clearProgress, showProgress, walking } from "./audit-progress.ts";
import { describeStep } from "./audit-text.ts";
import { id } from "./flags.ts";
import { jsonOption, readPublicKeys, storeOption } from "./inputs.ts";
import { count, EXIT, say, sayJson } from "./output.ts";

interface Flags {
  store?: string;
  publicKey: string[];
  checkpoint?: string;
  earlier?: string;
  json?: boolean;
}

type Failure = Extract<Verification, { ok: false }>;

export function addVerify(audit: Command): void {
  audit
    .command("verify")
    .description("check a store's log, a JSONL export against its checkpoint, or a proof file")
    .argument("[file]", "an export or a proof file, in place of --store; put it first")
    .addOption(storeOption().makeOptionMandatory(false))
    .addOption(
      new Option("--public-key <key...>", "a public key or its file; repeat it after a rotation")
        .env("TOOLWARDEN_PUBLIC_KEY")
        .makeOptionMandatory(),
    )
    .addOption(
      new Option("--checkpoint <file>", "a checkpoint that you kept; for an export, its own").env(
        "TOOLWARDEN_CHECKPOINT",
      ),
    )
    .option("--earlier <file>", "for an export, an older checkpoint that it must extend", id)
    .addOption(jsonOption())
    .action(verify);
}

async function verify(file: string | undefined, flags: Flags, command: Command): Promise<void> {
  const isTyped = (name: string): boolean => command.getOptionValueSource(name) === "cli";
  const answer = (result: Verification | ProofVerification, lines: string[]): void => {
    process.exitCode = result.ok ? EXIT.yes : EXIT.no;
    if (flags.json) sayJson(result);
    else say(...lines);
  };
  if (file === undefined ? flags.store === undefined : isTyped("store")) {
    throw new Error("Name either a file or a store: audit verify FILE, or audit verify --store S");
  }
  const publicKeys = await readPublicKeys(flags.publicKey);
  const read = async (path?: string): Promise<string | undefined> =>
    path === undefined ? undefined : readNote(path);

  if (file === undefined) {
    if (flags.earlier)
      throw new Error("--earlier is for an export. Give a store's as --checkpoint");
    const checkpoint = await read(flags.checkpoint);
    const result = await walking(flags.store ?? "", (store) =>
      verifyLog(store, { publicKeys, checkpoint }),
    ).catch(asDamage);
    return answer(result, reportLog("log", result));
  }

  const { first, batches } = await peek(linesOf(file));
  if (first === undefined || startsExport(first)) {
    const [note, checkpoint] = [await read(flags.checkpoint), await read(flags.earlier)];
    if (note === undefined) {
      throw new Error(
        "An export needs --checkpoint: the file that `audit export --save-checkpoint` wrote",
      );
    }
    const result = await verifyExport(batches, note, { publicKeys, checkpoint }).finally(
      clearProgress,
    );
    return answer(result, reportLog("export of the log", result));
  }

  const result = verifyProof(await textOf(file, batches).finally(clearProgress), publicKeys);
  if (result.ok && (isTyped("checkpoint") || flags.earlier)) {
    throw new Error("A proof file holds its own checkpoint, and cannot be checked against another");
  }
  answer(result, reportProof(result));
}

/** The first line that is not empty, and all lines. A pipe can be read only once. */
async function peek(
  source: AsyncGenerator<string[]>,
): Promise<{ first?: string; batches: AsyncIterable<string[]> }> {
  let next = await source.next();
  while (!next.done && !next.value.some(Boolean)) next = await source.next();
  const start: string[] = next.value ?? [];
  async function* batches(): AsyncGenerator<string[]> {
    let read = start.length;
    yield start;
    for await (const lines of source) {
      read += lines.length;
      showProgress(read);
      yield lines;
    }
  }
  return { first: start.find(Boolean), batches: batches() };
}

/** A file that the database cannot read is a "no", not a wrong call. */
function asDamage(error: Error & { code?: string }): Verification {
  const { code } = (error.cause ?? error) as { code?: string };
  if (!/^SQLITE_(CORRUPT|NOTADB)/.test(code ?? "")) throw error;
  return { ok: false, damage: { message: error.message } };
}

function reportFailure(subject: string, { damage: { index, message } }: Failure): string[] {
  const place = index === undefined ? "" : `The first damage is at receipt ${index}. `;
  return [`The ${subject} does NOT verify.`, `${place}${message}.`];
}

function reportLog(subject: "log" | "export of the log", result: Verification): string[] {
  if (!result.ok) return reportFailure(subject, result);
  const { origin, size, erased, approved, kept } = result;
  const lines = [
    `The ${subject} "${origin}" verifies: ${count(size, "receipt")}.`,
    "Checked: the signature, the tree, every receipt and its details.",
    `Checked the votes of ${count(approved, "approved call")}, and that no call passed a halt.`,
  ];
  if (erased > 0)
    lines.push(`The details of ${count(erased, "receipt")} were erased, on the record.`);
  if (kept !== undefined) {
    lines.push(
      `It extends the kept checkpoint: none of the first ${count(kept, "receipt")} is cut off or changed.`,
    );
  } else if (subject === "log") {
    lines.push(
      "A cut-off tail shows only against a checkpoint kept somewhere else. Save one with",
      "`toolwarden audit checkpoint`, and pass it next time as --checkpoint.",
    );
  } else {
    lines.push("Keep this checkpoint, and pass it as --earlier when you check the next export.");
  }
  return lines;
}

function reportProof(result: ProofVerification): string[] {
  if (!result.ok) return reportFailure("file", result);
  const { origin, size, index, receipt, details, unchecked } = result;
  return [
    `The proof verifies: this is receipt ${index} of ${count(size, "receipt")} in the log "${origin}".`,
    details ? "Its details are the ones that were signed." : "The file holds no details.",
    ...(unchecked.length > 0
      ? [`Nothing vouches for its fields ${JSON.stringify(unchecked)}.`]
      : []),
    "",
    ...describeStep({ index, receipt, details, state: details ? "kept" : "none" }),
  ];
}
