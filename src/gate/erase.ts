import { randomUUID } from "node:crypto";
import { isoTime, RECEIPT_VERSION, type Receipt } from "../log/receipt.ts";
import { pages } from "./store.ts";
import type { Writer } from "./writer.ts";

/** Whose details to erase. Every field that is given must match. */
export interface EraseFilter {
  principal?: string;
  session?: string;
  tenant?: string;
  before?: Date;
}

const FIELDS = ["principal", "session", "tenant"] as const;

/** Erases details and says so in the log, which therefore still verifies. Returns how many. */
export async function erase(writer: Writer, filter: EraseFilter): Promise<number> {
  const { before, ...ids } = filter;
  const given = Object.entries(ids);
  const isUsable =
    given.every(([key, id]) => FIELDS.some((field) => field === key) && typeof id === "string") &&
    (before === undefined ? given.length > 0 : !Number.isNaN(before.getTime?.() ?? Number.NaN));
  if (!isUsable) {
    throw new TypeError("Say what to erase: a principal, a session, a tenant or a Date as before");
  }
  const matches = (receipt: Receipt): boolean =>
    (!before || Date.parse(receipt.time) < before.getTime()) &&
    given.every(([key, id]) => Reflect.get(receipt, key) === id);

  await writer.flush();
  let count = 0;
  for await (const page of pages(writer.store)) {
    const erased = page
      .filter((entry) => entry.details !== null && matches(JSON.parse(entry.receipt)))
      .map((entry) => entry.index);
    if (erased.length === 0) continue;
    await writer.commit((commit) => {
      commit.erased.push(...erased);
      const time = isoTime(commit.now);
      commit.append({ v: RECEIPT_VERSION, kind: "erasure", id: randomUUID(), time, erased });
    });
    count += erased.length;
  }
  await writer.store.scrub();
  return count;
}
