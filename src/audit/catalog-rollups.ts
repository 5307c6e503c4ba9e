// Counts of decisions by tenant and time, kept at the grain of each range so that a chart reads one row a bar.
import type Database from "better-sqlite3";
import type { DecisionReceipt, Effect } from "../log/receipt.ts";
import { type Scope, scopesOf } from "./catalog-scope.ts";

export const ROLLUPS_SCHEMA = `
  CREATE TABLE effects (
    scope TEXT, step INTEGER, start INTEGER, name TEXT, count INTEGER NOT NULL,
    PRIMARY KEY (scope, step, start, name)
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE denials (
    scope TEXT, step INTEGER, start INTEGER, name TEXT, count INTEGER NOT NULL,
    PRIMARY KEY (scope, step, start, name)
  ) STRICT, WITHOUT ROWID;
`;

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const A_MONDAY = 4 * DAY;
const TOP_RULES = 6;

export const RANGES = {
  hour: { step: 2 * MINUTE, steps: 30 },
  day: { step: HOUR, steps: 24 },
  week: { step: 6 * HOUR, steps: 28 },
  month: { step: DAY, steps: 30 },
  year: { step: 7 * DAY, steps: 52 },
} as const;
export type Range = keyof typeof RANGES;

export interface Bucket extends Record<Effect, number> {
  start: number;
  end: number;
}

export interface Activity {
  /** Oldest first. The last is still filling. */
  buckets: Bucket[];
  /** The rules that denied most. An empty id stands for denials that name no rule. */
  rules: { rule: string; count: number }[];
}

/** These stand in for a rule. Each halt denies under an id of its own, and a rejection under none. */
export const HALT_RULE = "\0halt";
export const REJECTION_RULE = "\0rejection";

type Table = "effects" | "denials";

export class Rollups {
  readonly #sql: ReturnType<typeof prepare>;
  readonly #added = new Map<string, number>();

  constructor(db: Database.Database) {
    this.#sql = prepare(db);
  }

  add({ tenant, effect, verdicts }: DecisionReceipt, time: number): void {
    const count = (table: Table, name: string): void => {
      const key = JSON.stringify([table, tenant, startOf(time, RANGES.hour.step), name]);
      this.#added.set(key, (this.#added.get(key) ?? 0) + 1);
    };
    count("effects", effect);
    if (effect !== "deny") return;
    const rules = verdicts
      .filter((verdict) => verdict.effect === "deny")
      .flatMap(({ guard, rules = [] }) =>
        guard === "halt" ? HALT_RULE : guard === "approvals" ? REJECTION_RULE : rules,
      );
    for (const rule of new Set(rules.length > 0 ? rules : [""])) count("denials", rule);
  }

  flush(): void {
    for (const [key, count] of this.#added) {
      const [table, tenant, time, name]: [Table, string | null, number, string] = JSON.parse(key);
      for (const scope of scopesOf(tenant ?? undefined)) {
        for (const { step } of Object.values(RANGES)) {
          this.#sql.add[table].run(scope, step, startOf(time, step), name, count);
        }
      }
    }
    this.discard();
  }

  discard(): void {
    this.#added.clear();
  }

  activity(scope: Scope, range: Range, now: number): Activity {
    const { step, steps } = RANGES[range];
    const from = startOf(now, step) - (steps - 1) * step;
    const where = [scope, step, from, now] as const;
    const buckets = Array.from({ length: steps }, (_, i): Bucket => {
      const start = from + i * step;
      return { start, end: start + step, allow: 0, ask: 0, deny: 0, error: 0 };
    });
    for (const [start, effect, count] of this.#sql.effects.all(...where)) {
      const bucket = buckets[(start - from) / step];
      if (bucket) bucket[effect] = count;
    }
    const rules = this.#sql.denials.all(...where);
    return { buckets, rules: rules.map(([rule, count]) => ({ rule, count })) };
  }
}

function startOf(time: number, step: number): number {
  return Math.floor((time - A_MONDAY) / step) * step + A_MONDAY;
}

function prepare(db: Database.Database) {
  type Where = [scope: string, step: number, from: number, to: number];
  const where = "WHERE scope = ? AND step = ? AND start BETWEEN ? AND ?";
  const add = (table: Table) =>
    db.prepare(
      `INSERT INTO ${table} VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count`,
    );
  return {
    add: { effects: add("effects"), denials: add("denials") },
    effects: db
      .prepare<Where, [number, Effect, number]>(`SELECT start, name, count FROM effects ${where}`)
      .raw(),
    denials: db
      .prepare<Where, [string, number]>(
        `SELECT name, sum(count) FROM denials ${where} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ${TOP_RULES}`,
      )
      .raw(),
  };
}
