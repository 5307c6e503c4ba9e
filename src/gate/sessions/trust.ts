// The values that results have vouched for. They only ever grant, so they may be capped and expired.
import type { Commit } from "../commit.ts";
import { sortable } from "../time.ts";
import { type History, historyKey, historyOf } from "./history.ts";

export const MAX_TRUSTED = 20_000;
export const MAX_TRUSTED_LENGTH = 2048;
const LIFETIME_MS = 7 * 86_400_000;
const FOLDER = "trusted/";

/** What one result teaches a session. */
export interface Lesson {
  name: string;
  /** As rules spell it. */
  tool: string;
  values: ReadonlySet<string>;
}

export async function areTrusted(
  commit: Commit,
  name: string,
  { trust }: History,
  values: readonly string[],
): Promise<boolean[]> {
  if (!isLive(trust, commit)) return values.map(() => false);
  const keys = values.map((value) => keyOf(commit, name, trust.since, value));
  await commit.state.load({ keys });
  return keys.map((key) => commit.state.text(key) !== undefined);
}

/** Returns how many values were new. */
export async function learn(commit: Commit, { name, tool, values }: Lesson): Promise<number> {
  const { state, now } = commit;
  const history = await historyOf(commit, name);
  const { since, size } = isLive(history.trust, commit) ? history.trust : { since: now, size: 0 };
  const keys =
    size < MAX_TRUSTED ? [...values].map((value) => keyOf(commit, name, since, value)) : [];
  if (keys.length > 0) await state.load({ keys });
  const added = keys.filter((key) => state.text(key) === undefined).slice(0, MAX_TRUSTED - size);
  for (const key of added) state.set(key, "");

  if (added.length > 0) history.trust = { since, size: size + added.length };
  else if (history.succeeded.includes(tool)) return 0;
  state.setJson(historyKey(name), {
    ...history,
    succeeded: [...new Set([...history.succeeded, tool])],
  });
  return added.length;
}

/** Deletes up to this many expired values of any session, and tells whether more may be left. */
export async function sweep(commit: Commit, limit: number): Promise<boolean> {
  return (
    (await remove(commit, FOLDER, FOLDER + sortable(commit.now - LIFETIME_MS), limit)) === limit
  );
}

export async function forget(commit: Commit, name: string): Promise<void> {
  const { trust, ...history } = await historyOf(commit, name);
  if (!trust) return;
  const prefix = prefixOf(name, trust.since);
  await remove(commit, prefix, `${prefix}~`, MAX_TRUSTED);
  commit.state.setJson(historyKey(name), history);
}

async function remove(
  { reader, state }: Commit,
  from: string,
  to: string,
  limit: number,
): Promise<number> {
  const [rows = []] = await reader.scan([{ from, to, limit }]);
  for (const [key] of rows) state.set(key, undefined);
  return rows.length;
}

function isLive(trust: History["trust"], { now }: Commit): trust is NonNullable<History["trust"]> {
  return trust !== undefined && now < trust.since + LIFETIME_MS;
}

/** The time comes first, so that the expired values of all sessions stand together. */
function prefixOf(name: string, since: number): string {
  return `${FOLDER}${sortable(since)}-${name}-`;
}

function keyOf(commit: Commit, name: string, since: number, value: string): string {
  // As JSON, because two malformed strings can have the same UTF-8.
  return prefixOf(name, since) + commit.keyedHash(JSON.stringify([name, value])).slice(0, 32);
}
