import { type Command, Option } from "commander";
import { CHECKPOINT_KEY } from "../gate/store.ts";
import { type Verification, verifyLog } from "../gate/verify.ts";
import { exportLog } from "./export.ts";
import { jsonOption, reading, readLines, readPublicKeys, storeOption } from "./inputs.ts";
import { count, EXIT, refuse, say, sayJson } from "./output.ts";

export function addAudit(program: Command): void {
  const audit = program.command("audit").description("check and read the log");

  audit
    .command("verify")
    .description("check the signature, the tree, every receipt and its details")
    .addOption(storeOption())
    .addOption(
      new Option("--public-key <key...>", "a public key or its file; repeat it after a rotation")
        .env("TOOLWARDEN_PUBLIC_KEY")
        .makeOptionMandatory(),
    )
    .addOption(
      new Option("--checkpoint <file>", "a checkpoint that you kept").env("TOOLWARDEN_CHECKPOINT"),
    )
    .addOption(jsonOption())
    .action(verify);

  audit
    .command("checkpoint")
    .description("print the signed head of the log, to keep somewhere else")
    .addOption(storeOption())
    .action(async ({ store }: { store: string }) => {
      const [note] = await reading(store, (opened) => opened.get([CHECKPOINT_KEY]));
      if (note === undefined) refuse("The store has no checkpoint: nothing is recorded in it yet");
      else say(note.trimEnd());
    });

  audit
    .command("export")
    .description("print every receipt with its details")
    .addOption(storeOption())
    .addOption(
      new Option("--format <format>")
        .choices(["jsonl", "csv"])
        .default("jsonl")
        .env("TOOLWARDEN_FORMAT"),
    )
    .action(({ store, format }: { store: string; format: "jsonl" | "csv" }) =>
      reading(store, (opened) => exportLog(opened, format)),
    );
}

interface VerifyFlags {
  store: string;
  publicKey: string[];
  checkpoint?: string;
  json?: boolean;
}

async function verify(flags: VerifyFlags): Promise<void> {
  const publicKeys = await readPublicKeys(flags.publicKey);
  const checkpoint = flags.checkpoint === undefined ? undefined : await readLines(flags.checkpoint);
  const result = await reading(flags.store, (store) =>
    verifyLog(store, { publicKeys, checkpoint }),
  ).catch(asDamage);
  process.exitCode = result.ok ? EXIT.yes : EXIT.no;
  if (flags.json) sayJson(result);
  else say(...report(result));
}

/** A file that the database cannot read is a "no", not a wrong call. */
function asDamage(error: Error & { code?: string }): Verification {
  const { code } = (error.cause ?? error) as { code?: string };
  if (!/^SQLITE_(CORRUPT|NOTADB)/.test(code ?? "")) throw error;
  return { ok: false, damage: { message: error.message } };
}

function report(result: Verification): string[] {
  if (!result.ok) {
    const { index, message } = result.damage;
    const place = index === undefined ? "" : `The first damage is at receipt ${index}. `;
    return ["The log does NOT verify.", `${place}${message}.`];
  }
  const { origin, size, erased, approved, kept } = result;
  const lines = [
    `The log "${origin}" verifies: ${count(size, "receipt")}.`,
    "Checked: the signature, the tree, every receipt and its details.",
    `Checked the votes of ${count(approved, "approved call")}.`,
  ];
  if (erased > 0)
    lines.push(`The details of ${count(erased, "receipt")} were erased, on the record.`);
  if (kept === undefined) {
    lines.push(
      "A cut-off tail shows only against a checkpoint kept somewhere else. Save one with",
      "`toolwarden audit checkpoint`, and pass it next time as --checkpoint.",
    );
  } else {
    lines.push(
      `It extends the kept checkpoint: none of the first ${count(kept, "receipt")} is cut off or changed.`,
    );
  }
  return lines;
}
