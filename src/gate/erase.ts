import type { Receipt } from "../log/receipt.ts";
import { unbind } from "./approvals/request.ts";
import { historyKey, sessionName } from "./sessions/history.ts";
import { forget } from "./sessions/trust.ts";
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
/** The fields of a receipt that can name a person. */
const PEOPLE = ["principal", "approver", "by"];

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
    given.every(([key, id]) =>
      (key === "principal" ? PEOPLE : [key]).some((field) => Reflect.get(receipt, field) === id),
    );

  await writer.flush();
  let count = 0;
  for await (const page of pages(writer.store)) {
    const found = page
      .filter(({ details }) => details !== null)
      .map(({ index, receipt }) => ({ index, receipt: JSON.parse(receipt) as Receipt }))
      .filter(({ receipt }) => matches(receipt));
    if (found.length === 0) continue;
    const erased = found.map(({ index }) => index);
    const requests = found.flatMap(({ receipt }) =>
      receipt.kind === "decision" && receipt.request ? (receipt.approval ?? []) : [],
    );
    const sessions = found.flatMap(({ receipt }) =>
      receipt.kind === "decision" && receipt.session
        ? receipt.verdicts.map(({ guard }) => sessionName(guard, receipt))
        : [],
    );
    await writer.commit(async (commit) => {
      await unbind(commit, requests);
      await commit.state.load({ keys: sessions.map(historyKey) });
      for (const name of new Set(sessions)) await forget(commit, name);
      commit.erased.push(...erased);
      commit.append({ ...commit.stamp(), kind: "erasure", erased });
    });
    count += erased.length;
  }
  await writer.store.scrub();
  return count;
}
