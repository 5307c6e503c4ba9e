// The catalog's own database. All of it can be built again from the log.
import Database from "better-sqlite3";
import { createPrivately, isBusy } from "../stores/sqlite-file.ts";
import { POSTINGS_SCHEMA } from "./catalog-postings.ts";
import { ROLLUPS_SCHEMA } from "./catalog-rollups.ts";
import { TIMES_SCHEMA } from "./catalog-times.ts";

/** "TWDC", so that neither a store nor another program's database is ever emptied. */
const APPLICATION_ID = 0x54574443;
const FORMAT = 1;

const SCHEMA = `
  CREATE TABLE progress (size INTEGER NOT NULL, root BLOB, doubted INTEGER NOT NULL) STRICT;
  INSERT INTO progress VALUES (0, NULL, 0);
  CREATE TABLE ids (id TEXT PRIMARY KEY, position INTEGER NOT NULL) STRICT, WITHOUT ROWID;
  CREATE TABLE outcomes (decision INTEGER PRIMARY KEY, outcome INTEGER NOT NULL) STRICT;
  ${POSTINGS_SCHEMA} ${TIMES_SCHEMA} ${ROLLUPS_SCHEMA}
  PRAGMA application_id = ${APPLICATION_ID};
  PRAGMA user_version = ${FORMAT};
`;

/** With no path, SQLite makes a private file that is gone when it is closed. */
export function openCatalogFile(path?: string): Database.Database {
  let db: Database.Database | undefined;
  try {
    if (path) createPrivately(path);
    db = new Database(path ?? "", { timeout: 0 });
    const isOurs = db.pragma("application_id", { simple: true }) === APPLICATION_ID;
    if (!isOurs && db.prepare("SELECT 1 FROM sqlite_schema").get()) {
      throw new Error("it is not a catalog. Give the catalog a file of its own");
    }
    db.pragma("locking_mode = EXCLUSIVE");
    db.pragma(`journal_mode = ${path ? "WAL" : "MEMORY"}`);
    db.pragma("synchronous = NORMAL");
    // Ids are random, so each slice touches pages all over the file. Fewer checkpoints write fewer twice.
    db.pragma("wal_autocheckpoint = 10000");
    if (db.pragma("user_version", { simple: true }) !== FORMAT) emptyCatalog(db);
    return db;
  } catch (cause) {
    db?.close();
    const why = isBusy(cause)
      ? "another console has it open. Give each its own file"
      : (cause as Error).message;
    throw new Error(`Cannot open the catalog ${path ?? "in the temporary folder"}: ${why}`, {
      cause,
    });
  }
}

export function emptyCatalog(db: Database.Database): void {
  const tables = db.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").pluck().all();
  db.transaction(() => db.exec(tables.map((name) => `DROP TABLE "${name}";`).join("") + SCHEMA))();
}
