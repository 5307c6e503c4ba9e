// An index of the log that is kept outside the store, where it costs a guarded call nothing. It holds
// ids and positions, never details. It only says where to look: rows are read from the store.
import type Database from "better-sqlite3";
import type { StoredEntry } from "../gate/store.ts";
import type { OutcomeReceipt, Receipt } from "../log/receipt.ts";
import { emptyCatalog, openCatalogFile } from "./catalog-file.ts";
import { Postings, type Stretch } from "./catalog-postings.ts";
import { type Activity, type Range, Rollups } from "./catalog-rollups.ts";
import { type Scope, scopeOf } from "./catalog-scope.ts";
import { Times } from "./catalog-times.ts";
import { type AuditFilter, expectsOutcome, type Facet, facetsIn, facetsOf } from "./filter.ts";
import { approvalOf } from "./story.ts";

export interface Progress {
  /** How many receipts are in the catalog. */
  size: number;
  /** The log's root at that size, by which another log is noticed. */
  root: Buffer | null;
  /** 1 if some of them were not the ones that were signed. */
  doubted: 0 | 1;
}

export interface Search {
  scope: Scope;
  filter: AuditFilter;
  /** Only positions below this one. */
  before?: number;
  limit: number;
}

const NO_OUTCOME = "no-outcome";
const termOf = ([name, value]: Facet): string => `${name}=${value}`;

export class Catalog {
  readonly #db: Database.Database;
  readonly #sql: ReturnType<typeof prepare>;
  readonly #postings: Postings;
  readonly #times: Times;
  readonly #rollups: Rollups;

  constructor(path?: string) {
    this.#db = openCatalogFile(path);
    this.#sql = prepare(this.#db);
    this.#postings = new Postings(this.#db);
    this.#times = new Times(this.#db);
    this.#rollups = new Rollups(this.#db);
  }

  get progress(): Progress {
    return this.#sql.progress.get() as Progress;
  }

  /** Adds the log's next entries, all or none. */
  add(entries: readonly StoredEntry[], progress: Progress): void {
    const parts = [this.#postings, this.#times, this.#rollups];
    try {
      this.#db.transaction(() => {
        for (const { index, receipt } of entries) this.#add(index, receipt);
        for (const part of parts) part.flush();
        this.#sql.advance.run(progress);
      })();
    } finally {
      for (const part of parts) part.discard();
    }
  }

  /** The positions that match, latest first. An outcome is found through its decision. */
  search({ scope, filter, before = Number.POSITIVE_INFINITY, limit }: Search): number[] {
    const terms = facetsIn(filter).map(termOf);
    if (filter.noOutcome) terms.push(NO_OUTCOME);
    if (scope !== "all" || terms.length === 0) terms.push(scope);
    const { from = Number.NEGATIVE_INFINITY, to = Number.POSITIVE_INFINITY } = filter;
    const isTimed = filter.from !== undefined || filter.to !== undefined;
    return this.#first(limit, terms, isTimed ? this.#times.between(from, to) : undefined, before);
  }

  /** Of any receipt but an outcome. */
  positionOf(id: string): number | undefined {
    return this.#sql.position.get(id);
  }

  outcomeOf(decision: number): number | undefined {
    return this.#sql.outcome.get(decision);
  }

  /** An approval's request, votes, withdrawal and uses, latest first. */
  turnsOf(approval: string, limit: number): number[] {
    return this.#first(limit, [`turn=${approval}`]);
  }

  /** The calls that came again while it waited, or after it was rejected. There may be any number. */
  retriesOf(approval: string, limit: number): number[] {
    return this.#first(limit, [`retry=${approval}`]);
  }

  activity(scope: Scope, range: Range, now: number): Activity {
    return this.#rollups.activity(scope, range, now);
  }

  empty(): void {
    emptyCatalog(this.#db);
  }

  close(): void {
    this.#db.close();
  }

  #first(
    limit: number,
    terms: string[],
    stretches: Iterable<Stretch> = [[0, this.progress.size]],
    before = Number.POSITIVE_INFINITY,
  ): number[] {
    const found: number[] = [];
    for (const [from, to] of stretches) {
      for (const position of this.#postings.matching(terms, [from, Math.min(to, before)])) {
        if (found.push(position) === limit) return found;
      }
    }
    return found;
  }

  #add(position: number, text: string): void {
    const read = readReceipt(text);
    if (!read) return;
    const { receipt, facets, time } = read;
    if (receipt.kind === "outcome") {
      this.#settle(position, receipt, facets);
      return;
    }
    const terms = ["all", scopeOf(tenantOf(receipt)), ...facets.map(termOf)];
    if (expectsOutcome(receipt)) terms.push(NO_OUTCOME);
    const approval = approvalOf(receipt);
    const isRetry = receipt.kind === "decision" && receipt.effect !== "allow" && !receipt.request;
    if (approval) terms.push(`${isRetry ? "retry" : "turn"}=${approval}`);
    for (const term of terms) this.#postings.set(term, position);
    this.#sql.name.run(receipt.id, position);
    this.#times.add(position, time);
    if (receipt.kind === "decision") this.#rollups.add(receipt, time);
  }

  #settle(position: number, { decision: id }: OutcomeReceipt, facets: Facet[]): void {
    const decision = this.positionOf(String(id));
    if (decision === undefined) return;
    this.#sql.settle.run(decision, position);
    this.#postings.set(NO_OUTCOME, decision, false);
    for (const facet of facets) this.#postings.set(termOf(facet), decision);
  }
}

/** An outcome names none: it has its decision's. */
export function tenantOf(receipt: Receipt): string | undefined {
  if ("scope" in receipt) return receipt.scope.tenant;
  return "tenant" in receipt ? receipt.tenant : undefined;
}

/** Nothing for a row that is no receipt. One such row must not stop the catalog. */
export function readReceipt(
  text: string,
): { receipt: Receipt; facets: Facet[]; time: number } | undefined {
  try {
    const receipt: Receipt = JSON.parse(text);
    const time = Date.parse(receipt.time);
    const isReceipt = typeof receipt.id === "string" && !Number.isNaN(time);
    return isReceipt ? { receipt, facets: facetsOf(receipt), time } : undefined;
  } catch {
    return undefined;
  }
}

function prepare(db: Database.Database) {
  return {
    progress: db.prepare<[], Progress>("SELECT * FROM progress"),
    advance: db.prepare<[Progress]>(
      "UPDATE progress SET size = :size, root = :root, doubted = :doubted",
    ),
    name: db.prepare("INSERT OR IGNORE INTO ids VALUES (?, ?)"),
    position: db.prepare<[string], number>("SELECT position FROM ids WHERE id = ?").pluck(),
    settle: db.prepare("INSERT OR IGNORE INTO outcomes VALUES (?, ?)"),
    outcome: db
      .prepare<[number], number>("SELECT outcome FROM outcomes WHERE decision = ?")
      .pluck(),
  };
}
