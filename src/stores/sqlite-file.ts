// Opens or creates the file behind a SQLite store.
import { chmodSync, closeSync, existsSync, openSync, statSync } from "node:fs";
import Database from "better-sqlite3";
import { assertKnownFormat, STORE_FORMAT, StoreError } from "../gate/store.ts";

/** "TWDN", so that no other program's database is taken for ours. */
const APPLICATION_ID = 0x5457444e;
const OWNER_ONLY = 0o600;
const OPEN_TIMEOUT_MS = 5000;

// Without row ids, each look-up would read the whole of any large value that it passes, such as a policy.
const SCHEMA = `
  CREATE TABLE receipts (
    position INTEGER PRIMARY KEY,
    nodes BLOB NOT NULL,
    receipt TEXT NOT NULL,
    details TEXT
  ) STRICT;
  CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
  PRAGMA application_id = ${APPLICATION_ID};
  PRAGMA user_version = ${STORE_FORMAT};
`;

export function openDatabase(path: string, readonly: boolean): Database.Database {
  // SQLite takes an empty path for a temporary database, which would lose every receipt.
  if (typeof path !== "string" || path.trim() === "") {
    throw new StoreError('sqliteStore() needs the path of a file, such as "warden.db"');
  }
  if (readonly && !existsSync(path))
    throw new StoreError(
      `There is no store at ${path}. Check the path, or run the app that creates it first`,
    );
  let db: Database.Database | undefined;
  try {
    if (!readonly && path !== ":memory:") createPrivately(path);
    db = new Database(path, { readonly, timeout: 0 });
    setUpWhenFree(db);
    return db;
  } catch (cause) {
    db?.close();
    if (cause instanceof StoreError) throw cause;
    throw new StoreError(`Cannot open the store ${path}: ${(cause as Error).message}`, { cause });
  }
}

export function isBusy(error: unknown): boolean {
  return String((error as { code?: unknown } | undefined)?.code).startsWith("SQLITE_BUSY");
}

// Never opens a file that exists: closing it again would drop this process's locks on it.
export function createPrivately(path: string): void {
  try {
    closeSync(openSync(path, "wx", OWNER_ONLY));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
}

/** Only processes that create one file at the same moment wait here, for milliseconds. */
function setUpWhenFree(db: Database.Database): void {
  const end = performance.now() + OPEN_TIMEOUT_MS;
  for (;;) {
    try {
      setUp(db);
      return;
    } catch (error) {
      if (!isBusy(error) || performance.now() >= end) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1 + Math.random() * 5);
    }
  }
}

function setUp(db: Database.Database): void {
  const isNew = db.transaction(() => isBlank(db))();
  if (db.readonly) {
    if (isNew) throw new StoreError(`${db.name} is empty: it was never used as a store`);
    return;
  }
  for (const file of db.memory ? [] : [db.name, `${db.name}-wal`, `${db.name}-shm`]) {
    const mode = statSync(file, { throwIfNoEntry: false })?.mode ?? 0;
    if (mode & 0o077) chmodSync(file, OWNER_ONLY);
  }
  db.pragma("journal_mode = WAL");
  db.pragma("synchronous = FULL");
  db.pragma("fullfsync = ON");
  db.pragma("secure_delete = ON");
  if (isNew) db.transaction(() => isBlank(db) && db.exec(SCHEMA)).immediate();
}

/** True for a new file and false for a store that we can read. Throws for anything else. */
function isBlank(db: Database.Database): boolean {
  if (db.pragma("application_id", { simple: true }) === APPLICATION_ID) {
    assertKnownFormat(db.pragma("user_version", { simple: true }) as number, db.name);
    return false;
  }
  if (db.prepare("SELECT 1 FROM sqlite_schema").get() === undefined) return true;
  throw new StoreError(
    `${db.name} is another program's database. Give the store a file of its own`,
  );
}
