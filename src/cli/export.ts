import { accessSync, constants, existsSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { type Command, Option } from "commander";
import { type ExportOptions, exportLog } from "../audit/export.ts";
import { headOf } from "../audit/scan.ts";
import { loadTree } from "../gate/head.ts";
import type { StoreReader } from "../gate/store.ts";
import { type Checkpoint, readCheckpoint } from "../log/checkpoint.ts";
import { readNote } from "./audit-files.ts";
import { addFilterFlags, type FilterFlags, filterFrom } from "./audit-filter.ts";
import { emitPart, reportDamage, walking } from "./audit-progress.ts";
import { id } from "./flags.ts";
import { storeOption } from "./inputs.ts";
import { refuse } from "./output.ts";

interface Flags extends FilterFlags, Pick<ExportOptions, "format"> {
  store: string;
  checkpoint?: string;
  saveCheckpoint?: string;
}

export function addExport(audit: Command): void {
  const command = audit
    .command("export")
    .description("print the receipts with their details")
    .addOption(storeOption())
    .addOption(
      new Option("--format <format>")
        .choices(["jsonl", "csv"])
        .default("jsonl")
        .env("TOOLWARDEN_FORMAT"),
    )
    .option("--save-checkpoint <file>", "write the checkpoint that the export ends at", id)
    .addOption(
      new Option("--checkpoint <file>", "end at a checkpoint that you kept")
        .argParser(id)
        .conflicts("saveCheckpoint"),
    );
  addFilterFlags(command).action(run);
}

async function run(flags: Flags): Promise<void> {
  const { format, checkpoint, saveCheckpoint: target } = flags;
  const filter = filterFrom(flags);
  if (target) {
    if (format === "csv" || Object.keys(filter).length > 0) {
      throw new Error(
        "Only a whole JSONL export verifies. Drop --save-checkpoint, or CSV and the filters",
      );
    }
    // An older checkpoint is the only evidence of a cut-off tail.
    if (existsSync(target)) throw new Error(`${target} exists. Keep it, and name a new file`);
    accessSync(dirname(target), constants.W_OK);
  }

  const { note, unexplained } = await walking(flags.store, async (store) => {
    const size = checkpoint === undefined ? undefined : await sizeAt(store, checkpoint);
    return exportLog(store, { format, filter, size, write: emitPart, onDamage: reportDamage });
  });
  if (unexplained !== undefined) {
    const mend = checkpoint
      ? "If they were erased after that checkpoint, export with --save-checkpoint"
      : "Run `toolwarden audit verify`";
    refuse(
      `The details of receipt ${unexplained} are gone, and no exported receipt says so. ${mend}`,
    );
  }
  if (!target) return;
  if (note === undefined) refuse("The store has no checkpoint: nothing is recorded in it yet");
  else writeFileSync(target, note, { flag: "wx" });
}

async function sizeAt(store: StoreReader, path: string): Promise<number> {
  const note = await readNote(path);
  let kept: Checkpoint;
  try {
    kept = readCheckpoint(note);
  } catch (cause) {
    throw new Error(`${path} is no checkpoint. Save one with \`toolwarden audit checkpoint\``, {
      cause,
    });
  }
  const { size, root } = kept;
  const isCovered = size <= (await headOf(store)).size;
  if (isCovered && (await loadTree(store, size, [[0, size]])).root().equals(root)) return size;
  throw new Error(`This log does not extend ${path}. Run \`toolwarden audit verify --checkpoint\``);
}
