// Gathers one call's receipts, and checks each against the signed head.
import { isDeepStrictEqual } from "node:util";
import { readReceipt, tenantOf } from "../../audit/catalog.ts";
import { approvalOf, type Story, storyOf } from "../../audit/story.ts";
import { type Proven, readProven } from "../../gate/proven.ts";
import type { StoredEntry } from "../../gate/store.ts";
import { Damage } from "../../log/checker.ts";
import { parseCount } from "../../log/checkpoint.ts";
import type { Receipt } from "../../log/receipt.ts";
import { seesTenant, type Viewer } from "../context.ts";
import type { Keeper } from "./keeper.ts";

export interface Found extends Story {
  /** Some repeats of the call are left out. */
  isCut: boolean;
  /** A receipt that the catalog has for this call is gone from the store, or no longer belongs to it. */
  hasGap: boolean;
}

const MAX_TURNS = 500;
export const MAX_RETRIES = 20;

/** By a receipt's number or id. Another tenant's is as absent as one that never was. */
export async function findStory(
  { store, catalog }: Keeper,
  viewer: Viewer,
  name: string,
): Promise<Found | undefined> {
  const read = async (indexes: (number | undefined)[]): Promise<StoredEntry[]> =>
    (await store.entriesAt(indexes.filter((index) => index !== undefined))).filter(
      (entry): entry is StoredEntry => !!entry && !!readReceipt(entry.receipt),
    );
  const [subject] = await read([parseCount(name) ?? catalog.positionOf(name)]);
  if (!subject) return undefined;
  const own: Receipt = JSON.parse(subject.receipt);
  const [anchor] =
    own.kind === "outcome" ? await read([catalog.positionOf(own.decision)]) : [subject];
  if (!anchor) return undefined;
  const receipt: Receipt = JSON.parse(anchor.receipt);
  if (!seesTenant(viewer, tenantOf(receipt))) return undefined;

  const approval = approvalOf(receipt);
  const turns = approval ? catalog.turnsOf(approval, MAX_TURNS) : [];
  const retries = approval ? catalog.retriesOf(approval, MAX_RETRIES + 1) : [];
  const outcomes = [anchor.index, ...turns].map((index) => catalog.outcomeOf(index));
  const wanted = [...turns, ...retries.slice(0, MAX_RETRIES), ...outcomes];
  const story = storyOf(subject.index, [subject, anchor, ...(await read(wanted))]);
  if (!story) return undefined;
  const shown = new Set(story.steps.map(({ index }) => index));
  const hasGap = wanted.some((index) => index !== undefined && !shown.has(index));
  return { ...story, hasGap, isCut: retries.length > MAX_RETRIES || turns.length === MAX_TURNS };
}

/** The indexes of those that the signed head does not vouch for, exactly as they are given. */
export async function unproven(
  keeper: Keeper,
  shown: readonly Pick<Proven, "index" | "receipt">[],
): Promise<Set<number>> {
  const indexes = shown.map(({ index }) => index);
  // The head is read last, so that it covers them while the log grows. A tree that cannot be read proves nothing.
  const proven = await keeper
    .head()
    .then((head) => readProven(keeper.store, head, indexes))
    .catch((error: unknown) => {
      if (error instanceof Damage || error instanceof RangeError) return new Map<number, Proven>();
      throw error;
    });
  const doubted = shown.filter(
    ({ index, receipt }) => !isDeepStrictEqual(proven.get(index)?.receipt, receipt),
  );
  return new Set(doubted.map(({ index }) => index));
}
