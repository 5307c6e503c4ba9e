// Reads the log from its start with no index, holding only the calls that still await an outcome.
import { CHECKPOINT_KEY, pages, type StoredEntry, type StoreReader } from "../gate/store.ts";
import { readCheckpoint } from "../log/checkpoint.ts";
import type { Receipt } from "../log/receipt.ts";
import { type AuditFilter, expectsOutcome, facetsOf, matches } from "./filter.ts";
import { approvalOf, type Story, storyOf } from "./story.ts";

export interface Match {
  entry: StoredEntry;
  receipt: Receipt;
  /** For an outcome, its decision. */
  decision?: Receipt;
}

export interface Span {
  from?: number;
  to: number;
  /** Hears of a row that is no receipt. It is left out. */
  onDamage(index: number): void;
}

/** The store's checkpoint, and how many receipts it claims. The signature is not checked. */
export async function headOf(store: StoreReader): Promise<{ note?: string; size: number }> {
  const [note] = await store.get([CHECKPOINT_KEY]);
  if (note === undefined) return { size: 0 };
  try {
    return { note, size: readCheckpoint(note).size };
  } catch (cause) {
    throw new Error("The store's checkpoint is damaged. Run `toolwarden audit verify`", { cause });
  }
}

/** The receipts that match, in order, a page at a time. A page may be empty. */
export async function* scan(
  store: StoreReader,
  filter: AuditFilter,
  span: Span,
): AsyncGenerator<Match[]> {
  const ahead = await lookAhead(store, filter, span);
  const running = new Map<string, Receipt>();
  for await (const page of read(store, span)) {
    yield page.filter((match) => {
      const { receipt } = match;
      if (receipt.kind === "outcome") {
        match.decision = running.get(receipt.decision);
        running.delete(receipt.decision);
        return matches(filter, receipt, match.decision);
      }
      if (expectsOutcome(receipt)) running.set(receipt.id, receipt);
      if (filter.noOutcome && !ahead.unfinished.has(receipt.id)) return false;
      return matches(filter, receipt, ahead.referenced.get(receipt.id));
    });
  }
}

/** Two filters pick a decision by its outcome, which comes later. They take a pass of their own. */
async function lookAhead(
  store: StoreReader,
  { reference, noOutcome }: AuditFilter,
  span: Span,
): Promise<{ unfinished: Set<string>; referenced: Map<string, Receipt> }> {
  const ahead = { unfinished: new Set<string>(), referenced: new Map<string, Receipt>() };
  if (reference === undefined && !noOutcome) return ahead;
  for await (const page of read(store, { ...span, onDamage: () => {} })) {
    for (const { receipt } of page) {
      if (expectsOutcome(receipt)) ahead.unfinished.add(receipt.id);
      if (receipt.kind !== "outcome") continue;
      ahead.unfinished.delete(receipt.decision);
      if (reference !== undefined && receipt.reference === reference) {
        ahead.referenced.set(receipt.decision, receipt);
      }
    }
  }
  return ahead;
}

async function* read(store: StoreReader, { from, to, onDamage }: Span): AsyncGenerator<Match[]> {
  for await (const page of pages(store, from, to)) {
    yield page.flatMap((entry) => {
      const receipt = receiptIn(entry);
      if (!receipt) onDamage(entry.index);
      return receipt ? [{ entry, receipt }] : [];
    });
  }
}

function receiptIn(entry: StoredEntry): Receipt | undefined {
  try {
    const receipt: Receipt = JSON.parse(entry.receipt);
    // It throws for a receipt that lacks what its kind needs.
    facetsOf(receipt);
    return typeof receipt.kind === "string" ? receipt : undefined;
  } catch {
    return undefined;
  }
}

/** By its index or id. An approval's id gives the receipt that opened it. */
export async function findReceipt(store: StoreReader, name: string): Promise<Match | undefined> {
  if (/^\d{1,15}$/.test(name)) {
    const [entry] = await store.entriesAt([Number(name)]);
    const receipt = entry && receiptIn(entry);
    if (entry && !receipt) {
      throw new Error(`Receipt ${entry.index} is damaged. Run \`toolwarden audit verify\``);
    }
    return entry && receipt && { entry, receipt };
  }
  for await (const match of naming(store, [name])) {
    if (match.receipt.id === name || approvalOf(match.receipt) === name) return match;
  }
  return undefined;
}

export async function readStory(store: StoreReader, subject: Match): Promise<Story | undefined> {
  const { receipt } = subject;
  const anchor =
    (receipt.kind === "outcome" && (await findReceipt(store, receipt.decision))) || subject;
  const approval = approvalOf(anchor.receipt);
  const entries = [subject.entry, anchor.entry];
  if (approval) {
    const ids = [approval];
    for await (const match of naming(store, ids)) {
      entries.push(match.entry);
      if (expectsOutcome(match.receipt) && approvalOf(match.receipt) === approval) {
        ids.push(match.receipt.id);
      }
    }
  } else if (expectsOutcome(receipt)) {
    for await (const match of naming(store, [receipt.id], subject.entry.index + 1)) {
      entries.push(match.entry);
      if (match.receipt.kind === "outcome" && match.receipt.decision === receipt.id) break;
    }
  }
  return storyOf(subject.entry.index, entries);
}

/** The receipts whose text holds one of the ids. The list may grow meanwhile. */
async function* naming(store: StoreReader, ids: string[], from = 0): AsyncGenerator<Match> {
  for await (const page of pages(store, from)) {
    for (const entry of page) {
      const receipt = ids.some((id) => entry.receipt.includes(id)) && receiptIn(entry);
      if (receipt) yield { entry, receipt };
    }
  }
}
