// The commands that find receipts: list, show and prove.
import { type Command, InvalidArgumentError } from "commander";
import type { AuditFilter } from "../audit/filter.ts";
import { prove, UnprovableError } from "../audit/prove.ts";
import { findReceipt, headOf, type Match, readStory, scan } from "../audit/scan.ts";
import { type Story, stepOf } from "../audit/story.ts";
import type { StoreReader } from "../gate/store.ts";
import { parseCount } from "../log/checkpoint.ts";
import type { DecisionReceipt } from "../log/receipt.ts";
import { addFilterFlags, type FilterFlags, filterFrom } from "./audit-filter.ts";
import { emitPart, reportDamage, walking } from "./audit-progress.ts";
import { describeStory, eventOf, gistOf } from "./audit-text.ts";
import { id } from "./flags.ts";
import { jsonOption, storeOption } from "./inputs.ts";
import { printable, refuse, say, sayJson, table } from "./output.ts";

interface Flags extends FilterFlags {
  store: string;
  json?: boolean;
  limit?: number;
  details?: boolean;
}

const A_RECEIPT = "a receipt's index or id, or an approval's id";
const NOT_FOUND = "The log has no such receipt. Find one with `toolwarden audit list`";
const HEADINGS = ["INDEX", "TIME", "EVENT", "TOOL", "PRINCIPAL", "ABOUT"];

export function addReading(audit: Command): void {
  const add = (name: string, description: string): Command =>
    audit.command(name).description(description).addOption(storeOption());

  addFilterFlags(add("list", "list the receipts that match every filter, oldest first"))
    .option("--limit <count>", "stop after so many", positive)
    .addOption(jsonOption())
    .action(list);

  addFilterFlags(add("show", "tell one call's story, from its request to its outcome"))
    .argument("[receipt]", `${A_RECEIPT}; or filters that one call matches`, id)
    .addOption(jsonOption())
    .action(show);

  add("prove", "print one receipt with its proof, as a file for `audit verify`")
    .argument("<receipt>", A_RECEIPT, id)
    .option("--details", "add its arguments, facts and reason")
    .action(printProof);
}

function positive(value: string): number {
  const limit = parseCount(value);
  if (!limit) throw new InvalidArgumentError("It must be a whole number of 1 or more.");
  return limit;
}

async function matching(store: StoreReader, filter: AuditFilter): Promise<AsyncIterable<Match[]>> {
  return scan(store, filter, { to: (await headOf(store)).size, onDamage: reportDamage });
}

async function list(flags: Flags): Promise<void> {
  const { json, limit = Number.POSITIVE_INFINITY } = flags;
  const filter = filterFrom(flags);
  let listed = 0;
  // Columns keep the widths of the first rows, since the rest are not read yet.
  let ruler: string[] | undefined;
  const asText = (page: Match[]): string => {
    const rows = page.map(rowOf);
    const lines = table([ruler ?? HEADINGS, ...rows]).slice(ruler ? 1 : 0);
    ruler ??= HEADINGS.map((heading, i) =>
      heading.padEnd(Math.max(...rows.map((row) => row[i]?.length ?? 0))),
    );
    return `${lines.join("\n")}\n`;
  };
  const asJson = (page: Match[]): string =>
    `${listed === 0 ? "[" : ","}\n${page.map(({ entry }) => JSON.stringify(stepOf(entry))).join(",\n")}`;

  await walking(flags.store, async (store) => {
    for await (const found of await matching(store, filter)) {
      const page = found.slice(0, limit - listed);
      if (page.length > 0) await emitPart(json ? printable(asJson(page)) : asText(page));
      listed += page.length;
      if (listed >= limit) break;
    }
  });
  if (json) say(listed === 0 ? "[]" : "\n]");
  else if (listed === 0) say("No receipt matches.");
}

function rowOf({ entry, receipt, decision }: Match): string[] {
  const { tool = "", principal = "" } = (decision ?? receipt) as Partial<DecisionReceipt>;
  const cells = [receipt.time, eventOf(receipt), tool, principal, gistOf(receipt)];
  return [String(entry.index).padStart(7), ...cells.map(String)];
}

async function show(name: string | undefined, flags: Flags): Promise<void> {
  const filter = filterFrom(flags);
  if ((name === undefined) === (Object.keys(filter).length === 0)) {
    throw new Error(`Give either ${A_RECEIPT}, or filters that one call matches`);
  }
  const story = await walking(flags.store, async (store) => {
    if (name === undefined) return onlyStory(store, filter);
    const subject = await findReceipt(store, name);
    return subject && readStory(store, subject);
  });
  if (!story) refuse(NOT_FOUND);
  else if (flags.json) sayJson(story);
  else say(describeStory(story).join("\n"));
}

async function onlyStory(store: StoreReader, filter: AuditFilter): Promise<Story | undefined> {
  let story: Story | undefined;
  for await (const page of await matching(store, filter)) {
    for (const match of page) {
      story ??= await readStory(store, match);
      if (story?.steps.some(({ index }) => index === match.entry.index)) continue;
      throw new Error("Several calls match. Pick one's index from `toolwarden audit list`");
    }
  }
  return story;
}

async function printProof(name: string, { store: location, details }: Flags): Promise<void> {
  try {
    const file = await walking(location, async (store) => {
      const found = await findReceipt(store, name);
      return found && prove(store, found.entry.index, { details });
    });
    if (file) sayJson(file);
    else refuse(NOT_FOUND);
  } catch (error) {
    if (!(error instanceof UnprovableError)) throw error;
    refuse(error.message);
  }
}
