// How requests are filed. The rows only point at receipts: all that counts is read from the signed log.
import { randomUUID } from "node:crypto";
import { digest } from "../../log/json.ts";
import type { Details } from "../../log/receipt.ts";
import { Tally } from "../../log/tally.ts";
import type { Commit } from "../commit.ts";
import type { Proven } from "../proven.ts";
import { sortable } from "../time.ts";

/** Every request, by id, which sorts by age. */
export const ALL = "approval/";
/** Those that may still be voted on or used, by expiry. */
export const OPEN = "open/";
const BY_BINDING = "binding/";

const ID = /^[0-9a-z]{9}-[0-9a-f]{24}$/;

interface Filed {
  /** The keyed hash of the call. With the nonce it gives the id, so an id fits one call only. */
  binding?: string;
  nonce?: string;
  /** Indexes in the log: the request, then its votes, uses and the rest. */
  receipts: number[];
}

export interface Request {
  id: string;
  filed: Filed;
  tally: Tally;
  /** Of the receipt that opened it. */
  details?: Details;
  history: Proven[];
}

export async function loadRequests(commit: Commit, wanted: readonly string[]): Promise<Request[]> {
  const ids = wanted.filter((id) => typeof id === "string" && ID.test(id));
  await commit.state.load({ keys: ids.map((id) => ALL + id) });
  const files = await Promise.all(ids.map((id) => commit.state.json<Filed>(ALL + id)));
  const proven = await commit.proven(files.flatMap((filed) => filed?.receipts ?? []));

  return ids.flatMap((id, i) => {
    const filed = files[i];
    const [first, ...history] = [...new Set(filed?.receipts)]
      .sort((one, other) => one - other)
      .flatMap((index) => proven.get(index) ?? []);
    const opening = first?.receipt;
    if (!filed || opening?.kind !== "decision" || !opening.request || opening.approval !== id) {
      return [];
    }
    const tally = new Tally(opening);
    for (const { receipt } of history) tally.add(receipt);
    return [{ id, filed, tally, details: first?.details, history }];
  });
}

/** The requests for exactly this call that have not expired. */
export async function requestsFor(commit: Commit, binding: string): Promise<Request[]> {
  const ids = (await commit.state.json<string[]>(BY_BINDING + binding)) ?? [];
  return (await loadRequests(commit, ids)).filter(
    ({ id, filed, tally }) => commit.now < tally.expires && id.endsWith(seal(binding, filed.nonce)),
  );
}

/** Files a request that the commit's next receipt opens, and returns its id. */
export function fileRequest(
  { state, now, nextIndex }: Commit,
  binding: string,
  expires: number,
  others: readonly Request[],
): string {
  const nonce = randomUUID();
  const id = `${now.toString(36).padStart(9, "0")}-${seal(binding, nonce)}`;
  state.setJson(ALL + id, { binding, nonce, receipts: [nextIndex] } satisfies Filed);
  state.setJson(BY_BINDING + binding, [...others.map((other) => other.id), id]);
  state.set(openKey(id, expires), id);
  return id;
}

/** Notes that the commit's next receipt belongs to the request, and whether that leaves it open. */
export function fileNext(commit: Commit, { id, filed, tally }: Request, isOpen: boolean): void {
  commit.state.setJson(ALL + id, { ...filed, receipts: [...filed.receipts, commit.nextIndex] });
  commit.state.set(openKey(id, tally.expires), isOpen ? id : undefined);
}

/** Drops the hashes through which erased arguments could be guessed. The request is then unusable. */
export async function unbind(commit: Commit, ids: readonly string[]): Promise<void> {
  for (const { id, filed, tally } of await loadRequests(commit, ids)) {
    if (filed.binding) {
      // A later request for the same call may be kept, and with it a rejection.
      const key = BY_BINDING + filed.binding;
      const others = (await commit.state.json<string[]>(key))?.filter((other) => other !== id);
      commit.state.set(key, others?.length ? JSON.stringify(others) : undefined);
    }
    commit.state.setJson(ALL + id, { receipts: filed.receipts } satisfies Filed);
    commit.state.set(openKey(id, tally.expires), undefined);
  }
}

function seal(binding: string, nonce: string | undefined): string {
  return digest(`${binding} ${nonce}`).slice(0, 24);
}

function openKey(id: string, expires: number): string {
  return `${OPEN}${sortable(expires)}-${id}`;
}
