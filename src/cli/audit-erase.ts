import type { Command } from "commander";
import { parseTime } from "../audit/filter.ts";
import type { ErasedPage, EraseFilter } from "../gate/erase.ts";
import { A_TIME, asFlag } from "./audit-filter.ts";
import { clearProgress, showProgress } from "./audit-progress.ts";
import { id } from "./flags.ts";
import { jsonOption } from "./inputs.ts";
import { addGateFlags, usingGate } from "./open-gate.ts";
import { count, say, sayJson } from "./output.ts";

const TEXTS = ["principal", "session", "tenant", "mentions"] as const;
const SAMPLE = 20;

interface Flags extends Pick<EraseFilter, (typeof TEXTS)[number] | "dryRun"> {
  before?: string;
  json?: boolean;
}

/** How many receipts, and the indexes of the first few. */
interface Tally {
  count: number;
  first: number[];
}

export function addErase(audit: Command): void {
  // These have no variables: one that was left set would change the order unseen.
  const command = audit
    .command("erase")
    .description("erase the details that match every flag, and every copy; the log still verifies")
    .option("--principal <id>", "this person's calls, votes and halts", id)
    .option("--session <id>", "this session", id)
    .option("--tenant <id>", "this tenant", id)
    .option("--before <time>", `older than ${A_TIME}`, id)
    .option("--mentions <value>", "details that hold this value, such as a customer's id", id)
    .option("--dry-run", "say what would be erased, and change nothing");
  addGateFlags(command, "read").addOption(jsonOption()).action(erase);
}

async function erase(flags: Flags, command: Command): Promise<void> {
  const { before, dryRun = false } = flags;
  const filter: EraseFilter = {};
  for (const key of TEXTS) if (key in flags) filter[key] = flags[key];
  if (before) filter.before = new Date(asFlag(() => parseTime("before", before)));
  if (Object.keys(filter).length === 0) {
    throw new Error("Say what to erase: --principal, --session, --tenant, --before or --mentions");
  }
  // A public key is for a dry run. It would stand in for the signer.
  if (!dryRun) command.setOptionValue("publicKey", undefined);

  const erased: Tally = { count: 0, first: [] };
  const similar: Tally = { count: 0, first: [] };
  const onProgress = (page: ErasedPage): void => {
    add(erased, page.erased);
    add(similar, page.similar);
    showProgress(page.read);
  };
  await usingGate(command, dryRun ? "read" : "write", (gate) =>
    gate.erase({ ...filter, dryRun, onProgress }),
  ).finally(clearProgress);

  if (flags.json) return sayJson({ dryRun, erased, similar });
  if (erased.count === 0) say("No details match.");
  else say(`${dryRun ? "Would erase" : "Erased"} the details of ${nameOf(erased)}.`);
  if (similar.count > 0) {
    say(
      `Kept, with the value only inside a longer id: ${nameOf(similar)}.`,
      "Read them with `toolwarden audit show`, and erase by that id if it is the same person's.",
    );
  }
}

function add(tally: Tally, indexes: number[]): void {
  tally.count += indexes.length;
  tally.first.push(...indexes.slice(0, SAMPLE - tally.first.length));
}

function nameOf({ count: total, first }: Tally): string {
  return `${count(total, "receipt")} (${first.join(", ")}${total > first.length ? " and more" : ""})`;
}
