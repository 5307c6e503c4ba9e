// What has happened in a session. It restricts, so it is small, never expires and is never cut short.
import { digest } from "../../log/json.ts";
import type { Commit } from "../commit.ts";
import type { Refusal } from "../decision.ts";
import { ruleName } from "../tool-name.ts";

export interface History {
  /** By tool, how many calls were allowed. */
  calls: [tool: string, count: number][];
  /** The tools that have returned a result. */
  succeeded: string[];
  labels: string[];
  /** When its trusted values began to be kept, and how many there are. */
  trust?: { since: number; size: number };
}

export interface SessionIds {
  tenant?: string;
  principal?: string;
  session?: string;
}

const MAX_NAMES = 1000;

/** Each guard has its own, so that one that is on trial cannot vouch for one that is enforced. */
export function sessionName(guard: string, { tenant, principal, session }: SessionIds): string {
  return digest(JSON.stringify([guard, tenant, principal, session])).slice(0, 32);
}

export const historyKey = (name: string): string => `session/${name}`;

export async function historyOf({ state }: Commit, name: string): Promise<History> {
  return (await state.json<History>(historyKey(name))) ?? { calls: [], succeeded: [], labels: [] };
}

/** A call that is about to be allowed, as one session will remember it. */
export interface Mention {
  name: string;
  tool: string;
  labels: readonly string[];
  /** If not, a full session stops growing and refuses nothing. */
  isEnforced: boolean;
}

export async function overflow(
  commit: Commit,
  mentions: readonly Mention[],
): Promise<Refusal | undefined> {
  for (const mention of mentions) {
    if (!mention.isEnforced || fits(withCall(await historyOf(commit, mention.name), mention)))
      continue;
    const reason = `The session has met ${MAX_NAMES} tools or labels, and keeps no more. Start a new one`;
    return { guard: "sessions", reason };
  }
  return undefined;
}

export async function noteCall(commit: Commit, mention: Mention): Promise<void> {
  const history = withCall(await historyOf(commit, mention.name), mention);
  if (fits(history)) commit.state.setJson(historyKey(mention.name), history);
}

function fits({ calls, labels }: History): boolean {
  return Math.max(calls.length, labels.length) <= MAX_NAMES;
}

function withCall(history: History, { tool, labels }: Mention): History {
  const calls = new Map(history.calls);
  const name = ruleName(tool);
  calls.set(name, (calls.get(name) ?? 0) + 1);
  return { ...history, calls: [...calls], labels: [...new Set([...history.labels, ...labels])] };
}
