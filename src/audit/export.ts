// The log as JSON lines that can be verified, or as CSV for a spreadsheet.
import { stringify } from "csv-stringify/sync";
import type { StoreReader } from "../gate/store.ts";
import type { DecisionReceipt, Details, Receipt } from "../log/receipt.ts";
import type { AuditFilter } from "./filter.ts";
import { headOf, type Match, type Span, scan } from "./scan.ts";

/** Without `index` and `receipt`, a line is the details that the receipt's digest covers. */
type Line = { index: number; receipt: Receipt } & Partial<Details>;

export interface ExportOptions extends Pick<Span, "onDamage"> {
  format: "jsonl" | "csv";
  filter: AuditFilter;
  /** How many receipts to cover. By default, those of the store's checkpoint. */
  size?: number;
  write(text: string): Promise<void>;
}

export interface Exported {
  /** The checkpoint that the export ends at, unless a size was given. */
  note?: string;
  /** In a whole export, the first receipt that lacks its details and has no erasure receipt for it. */
  unexplained?: number;
}

const COLUMNS = [
  ...["index", "time", "kind", "id", "effect", "tool", "principal", "tenant", "agent", "session"],
  ...["rules", "reason", "args", "facts", "decision", "status", "reference"],
  ...["provider", "capability", "failure", "code", "limits", "erased"],
  ...["approval", "expires", "quorums", "terms", "repeats", "vote", "approver", "meets"],
  ...["scope", "by", "via", "comment"],
];

/** A formula, even behind white space, or digits that would lose their zeros or be rounded. */
const NOT_TEXT = /^[\t\r]|^\s*[-=+@－＝＋＠]|^(0\d+|\d{12,}|\d+(\.\d+)?e[-+]?\d+)$/i;
const CSV = {
  columns: COLUMNS,
  quoted_match: /[;\t\r]/,
  cast: { string: (text: string) => (NOT_TEXT.test(text) ? `'${text}` : text) },
};

export async function exportLog(store: StoreReader, options: ExportOptions): Promise<Exported> {
  const { format, filter, size, write, onDamage } = options;
  const isWhole = Object.keys(filter).length === 0;
  const gone = new Set<number>();
  // The mark tells a spreadsheet that the text is UTF-8.
  if (format === "csv") await write(stringify([COLUMNS], { bom: true }));

  let head = size === undefined ? await headOf(store) : { size, note: undefined };
  for (let from = 0; ; ) {
    for await (const page of scan(store, filter, { from, to: head.size, onDamage })) {
      if (isWhole) for (const match of page) noteErasures(gone, match);
      const lines = page.flatMap((match) => toLine(match, onDamage));
      await write(
        format === "csv"
          ? stringify(lines.map(toRow), CSV)
          : lines.map((line) => `${JSON.stringify(line)}\n`).join(""),
      );
    }
    // Details that were erased meanwhile have their erasure receipt under a later head.
    const [unexplained] = gone;
    const latest = unexplained === undefined || size !== undefined ? head : await headOf(store);
    if (latest.size <= head.size) return { note: head.note, unexplained };
    [from, head] = [head.size, latest];
  }
}

function noteErasures(gone: Set<number>, { entry, receipt }: Match): void {
  if (entry.details === null && receipt.details !== undefined) gone.add(entry.index);
  if (receipt.kind === "erasure" && Array.isArray(receipt.erased)) {
    for (const index of receipt.erased) gone.delete(index);
  }
}

function toLine({ entry: { index, details }, receipt }: Match, onDamage: Span["onDamage"]): Line[] {
  try {
    const place = { index, receipt };
    // Twice, so that it comes first and nothing in doctored details can stand in for it.
    return [{ ...place, ...JSON.parse(details ?? "{}"), ...place }];
  } catch {
    onDamage(index);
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
