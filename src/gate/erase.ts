import type { Receipt } from "../log/receipt.ts";
import { unbind } from "./approvals/request.ts";
import { REJECTED, RETRIES } from "./clear.ts";
import type { Commit } from "./commit.ts";
import { type Mention, mentionsOf } from "./erase-mentions.ts";
import { historyKey, historyOf, sessionName } from "./sessions/history.ts";
import { areTrusted, forget } from "./sessions/trust.ts";
import { pages, type Row, type StoredEntry, StoreError, type StoreReader } from "./store.ts";
import type { Writer } from "./writer.ts";

/** Whose details to erase. Every field that is given must match. */
export interface EraseFilter {
  principal?: string;
  session?: string;
  tenant?: string;
  before?: Date;
  /** A value that the details hold at any depth, whole or inside text. It is not recorded. */
  mentions?: string;
  /** Only counts. */
  dryRun?: boolean;
  onProgress?(page: ErasedPage): void;
}

/** What became of some receipts, by index. */
export interface ErasedPage {
  /** How many receipts have been read so far. */
  read: number;
  erased: number[];
  /** These are kept: they hold `mentions` only inside a longer id. */
  similar: number[];
}

interface Found {
  erased: number[];
  similar: number[];
  requests: string[];
  /** By name, the sessions of erased calls. */
  sessions: Set<string>;
  /** Those of calls that match but for `mentions`. A result may have brought them the value. */
  otherSessions: Set<string>;
}

const FIELDS = ["principal", "session", "tenant", "mentions"];
/** The fields of a receipt that can name a person. */
const PEOPLE = ["principal", "approver", "by"];
const MAX_VALUE_LENGTH = 2048;
const PAGE = 500;

/** Erases details and says so in the log, which therefore still verifies. Returns how many. */
export async function erase(writer: Writer, order: EraseFilter): Promise<number> {
  const { dryRun, onProgress, ...filter } = order;
  const finder = new Finder(filter);
  await writer.flush();
  let count = 0;
  for await (const page of pages(writer.store)) {
    const found = finder.search(page);
    if (!dryRun) await remove(writer, found, filter.mentions);
    const { erased, similar } = found;
    count += erased.length;
    onProgress?.({ read: (page.at(-1)?.index ?? 0) + 1, erased, similar });
  }
  if (dryRun) return count;
  await dropRetries(writer);
  await writer.store.scrub();
  return count;
}

/** Reads the log in order, so that it meets a request or a rejection before the copies of it. */
class Finder {
  readonly #ids: [string, unknown][];
  readonly #before?: number;
  readonly #mention: (details: string) => Mention;
  /** By id, the approvals whose request is erased, and those whose rejection is. */
  readonly #requests = new Set<string>();
  readonly #rejections = new Set<string>();

  constructor({ before, ...texts }: EraseFilter) {
    const given = Object.entries(texts);
    const isUsable =
      given.every(
        ([key, text]) => FIELDS.includes(key) && typeof text === "string" && text.trim(),
      ) &&
      (before === undefined ? given.length > 0 : !Number.isNaN(before.getTime?.() ?? Number.NaN));
    if (!isUsable) {
      throw new TypeError(
        "Say what to erase: a principal, a session, a tenant, a value as mentions, or a Date as before",
      );
    }
    const { mentions, ...ids } = texts;
    if (mentions && mentions.length > MAX_VALUE_LENGTH) {
      throw new TypeError(`mentions must be a value of up to ${MAX_VALUE_LENGTH} characters`);
    }
    this.#ids = Object.entries(ids);
    this.#before = before?.getTime();
    this.#mention = mentions ? mentionsOf(mentions.trim()) : () => "whole";
  }

  search(page: readonly StoredEntry[]): Found {
    const found: Found = {
      ...{ erased: [], similar: [], requests: [] },
      ...{ sessions: new Set(), otherSessions: new Set() },
    };
    for (const entry of page) {
      const { index, details } = entry;
      const receipt = receiptOf(entry);
      const isInScope = this.#isInScope(receipt);
      if (details === null) {
        // An erasure that was cut short may have left the copies.
        if (isInScope) this.#noteGone(receipt);
        continue;
      }
      const mention = isInScope ? this.#mention(details) : undefined;
      const isErased = mention === "whole" || this.#isCopy(receipt, details);
      if (isErased) {
        found.erased.push(index);
        this.#noteGone(receipt);
      } else if (mention) found.similar.push(index);

      if (receipt.kind !== "decision" || !(isErased || isInScope)) continue;
      if (isErased && receipt.request && receipt.approval) found.requests.push(receipt.approval);
      for (const { guard } of receipt.session ? receipt.verdicts : []) {
        found[isErased ? "sessions" : "otherSessions"].add(sessionName(guard, receipt));
      }
    }
    return found;
  }

  #isInScope(receipt: Receipt): boolean {
    return (
      (this.#before === undefined || Date.parse(receipt.time) < this.#before) &&
      this.#ids.every(([key, id]) =>
        (key === "principal" ? PEOPLE : [key]).some((field) => Reflect.get(receipt, field) === id),
      )
    );
  }

  #noteGone(receipt: Receipt): void {
    if (receipt.kind === "decision" && receipt.request && receipt.approval) {
      this.#requests.add(receipt.approval);
    } else if (receipt.kind === "vote" && receipt.vote === "reject") {
      this.#rejections.add(receipt.approval);
    }
  }

  /** Later calls under an approval repeat its arguments, votes speak of them, and a denial quotes the rejection. */
  #isCopy(receipt: Receipt, details: string): boolean {
    if (!("approval" in receipt) || !receipt.approval) return false;
    if (this.#requests.has(receipt.approval)) return true;
    return this.#rejections.has(receipt.approval) && details.includes(`"reason":"${REJECTED}: `);
  }
}

function receiptOf({ index, receipt }: StoredEntry): Receipt {
  try {
    return { ...JSON.parse(receipt) };
  } catch {
    throw new StoreError(
      `Receipt ${index} is not JSON, so the erasure stopped before it. Run \`toolwarden audit verify\``,
    );
  }
}

async function remove(writer: Writer, found: Found, value: string | undefined): Promise<void> {
  const { erased, requests, sessions, otherSessions } = found;
  if (value !== undefined && otherSessions.size > 0) {
    const names = await writer.rehearse((commit) => trusting(commit, [...otherSessions], value));
    for (const name of names) sessions.add(name);
  }
  if (erased.length + sessions.size === 0) return;
  await writer.commit(async (commit) => {
    await unbind(commit, requests);
    await commit.state.load({ keys: [...sessions].map(historyKey) });
    for (const name of sessions) await forget(commit, name);
    commit.erased.push(...erased);
    commit.append({ ...commit.stamp(), kind: "erasure", erased });
  });
}

/** Those of the sessions that keep a hash of the value. */
async function trusting(commit: Commit, names: string[], value: string): Promise<string[]> {
  await commit.state.load({ keys: names.map(historyKey) });
  // A policy keeps an address or an IBAN in lower case, with no spaces.
  const spellings = [value, value.toLowerCase().replaceAll(" ", "")];
  const found: string[] = [];
  for (const name of names) {
    const trusted = await areTrusted(commit, name, await historyOf(commit, name), spellings);
    if (trusted.includes(true)) found.push(name);
  }
  return found;
}

/** Their keys are hashes of arguments. A retry that finds none is a new call, and is charged. */
async function dropRetries(writer: Writer): Promise<void> {
  for (let from = RETRIES; ; ) {
    const [rows = []] = await writer.store.scan([{ from, to: `${RETRIES}~`, limit: PAGE }]);
    const orphans = await ofErasedCalls(writer.store, rows);
    if (orphans.length > 0) {
      await writer.commit(async ({ state }) => {
        await state.load({ keys: orphans.map(([key]) => key) });
        // A row that has changed belongs to a newer attempt.
        for (const [key, value] of orphans)
          if (state.text(key) === value) state.set(key, undefined);
      });
    }
    if (rows.length < PAGE) return;
    from = `${rows.at(-1)?.[0]}!`;
  }
}

async function ofErasedCalls(store: StoreReader, rows: Row[]): Promise<Row[]> {
  if (rows.length === 0) return [];
  const entries = await store.entriesAt(rows.map(([, value]) => JSON.parse(value).index));
  return rows.filter((_, i) => entries[i]?.details === null);
}
