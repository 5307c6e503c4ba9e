// Turns a span of time into stretches of the log. A clock can step back, so the log is cut into runs
// in which it did not.
import type Database from "better-sqlite3";
import type { Stretch } from "./catalog-postings.ts";

export const TIMES_SCHEMA = `
  CREATE TABLE runs (start INTEGER PRIMARY KEY, end INTEGER, first INTEGER, last INTEGER) STRICT;
  CREATE TABLE times (
    run INTEGER, time INTEGER, position INTEGER NOT NULL, PRIMARY KEY (run, time)
  ) STRICT, WITHOUT ROWID;
`;

interface Run {
  start: number;
  end: number;
  first: number;
  last: number;
}

export class Times {
  readonly #sql: ReturnType<typeof prepare>;
  #run?: Run;

  constructor(db: Database.Database) {
    this.#sql = prepare(db);
  }

  add(position: number, time: number): void {
    let run = this.#run ?? this.#sql.lastRun.get();
    if (!run || time < run.last) {
      this.flush();
      run = { start: position, end: position, first: time, last: Number.NEGATIVE_INFINITY };
    }
    if (time > run.last) this.#sql.mark.run(run.start, time, position);
    this.#run = { ...run, end: position + 1, last: time };
  }

  flush(): void {
    if (this.#run) this.#sql.putRun.run(this.#run);
    this.discard();
  }

  discard(): void {
    this.#run = undefined;
  }

  /** What lies from one time up to another, latest first. */
  *between(since: number, until: number): Generator<Stretch> {
    for (const { start, end } of this.#sql.overlapping.all(since, until)) {
      const at = (time: number): number => this.#sql.firstFrom.get(start, time) ?? end;
      yield [at(since), at(until)];
    }
  }
}

function prepare(db: Database.Database) {
  return {
    lastRun: db.prepare<[], Run>("SELECT * FROM runs ORDER BY start DESC LIMIT 1"),
    putRun: db.prepare<[Run]>("REPLACE INTO runs VALUES (:start, :end, :first, :last)"),
    mark: db.prepare("INSERT INTO times VALUES (?, ?, ?)"),
    overlapping: db.prepare<[number, number], Run>(
      "SELECT * FROM runs WHERE last >= ? AND first < ? ORDER BY start DESC",
    ),
    firstFrom: db
      .prepare<[number, number], number>(
        "SELECT position FROM times WHERE run = ? AND time >= ? ORDER BY time LIMIT 1",
      )
      .pluck(),
  };
}
