import { stringify } from "csv-stringify/sync";
import { pages, type StoredEntry, type StoreReader } from "../gate/store.ts";
import type { DecisionReceipt, Details, Receipt } from "../log/receipt.ts";
import { emit, refuse } from "./output.ts";

/** Without `index` and `receipt`, a line is the details that the receipt's digest covers. */
type Line = { index: number; receipt: Receipt } & Partial<Details>;

const COLUMNS = [
  ...["index", "time", "kind", "id", "effect", "tool", "principal", "tenant", "agent", "session"],
  ...["rules", "reason", "args", "facts", "decision", "status", "reference"],
  ...["provider", "capability", "failure", "code", "limits", "erased"],
  ...["approval", "expires", "quorums", "terms", "repeats", "vote", "approver", "meets"],
  ...["scope", "by", "via", "comment"],
];

export async function exportLog(store: StoreReader, format: "jsonl" | "csv"): Promise<void> {
  // The mark tells a spreadsheet that the text is UTF-8.
  if (format === "csv") await emit(stringify([COLUMNS], { bom: true }));
  for await (const page of pages(store)) {
    const lines = page.flatMap(toLine);
    await emit(
      format === "csv"
        ? stringify(lines.map(toRow), { columns: COLUMNS, escape_formulas: true })
        : lines.map((line) => `${JSON.stringify(line)}\n`).join(""),
    );
  }
}

function toLine({ index, receipt, details }: StoredEntry): Line[] {
  try {
    const place = { index, receipt: JSON.parse(receipt) };
    // Twice, so that it comes first and nothing in doctored details can stand in for it.
    return [{ ...place, ...JSON.parse(details ?? "{}"), ...place }];
  } catch {
    refuse(`Receipt ${index} is not JSON and is left out. Run \`toolwarden audit verify\``);
    return [];
  }
}

/** Lists and objects become JSON text. */
function toRow(line: Line): Record<string, unknown> {
  const { index, receipt, args, facts, reason, terms, comment } = line;
  const { verdicts, request } = receipt as Partial<DecisionReceipt>;
  const ids = (key: "rules" | "limits"): string | undefined =>
    verdicts?.flatMap((verdict) => verdict[key] ?? []).join(" ");
  return {
    ...request,
    ...receipt,
    ...{ index, reason, terms, comment, rules: ids("rules"), limits: ids("limits") },
    args: JSON.stringify(args),
    facts: JSON.stringify(facts),
  };
}
