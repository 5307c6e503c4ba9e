// Finds or creates the schema behind a PostgreSQL store.
import { assertKnownFormat, StoreError } from "../gate/store.ts";
import type { Rows, Statement } from "./postgres-batch.ts";
import { type Lease, NO_RIGHT } from "./postgres-lease.ts";
import { DEFAULT_SCHEMA, schemaStatements } from "./postgres-schema.ts";
import { begin, COMMIT, numberIn, type Tables } from "./postgres-sql.ts";

/** "TWDN", to keep our advisory lock apart from other programs'. */
const LOCK_CLASS = 0x5457444e;

type Finding = "no schema" | "empty schema" | "store";

export async function setUp(
  lease: Lease,
  tables: Tables,
  readOnly: boolean,
  timeoutMs: number,
): Promise<void> {
  const { name } = tables;
  if ((await look(lease, name, begin(timeoutMs, readOnly ? "READ ONLY" : ""))) !== "store") {
    if (readOnly) throw new StoreError(`There is no store in this database's schema ${name}`);
    const lock = { text: `SELECT pg_advisory_xact_lock(${LOCK_CLASS}, 0)` };
    const finding = await look(lease, name, [lock]);
    if (finding !== "store") await create(lease, name, finding);
  }
  const [format] = await lease.send([tables.format, COMMIT]);
  checkFormat(format, name);
}

export function checkFormat(rows: Rows | undefined, name: string): void {
  assertKnownFormat(numberIn(rows), `The schema ${name}`);
}

/** Reads only the catalogue, which takes no right. */
async function look(lease: Lease, name: string, before: Statement[]): Promise<Finding> {
  const results = await lease.send([
    ...before,
    { text: "SELECT current_setting('server_encoding')" },
    {
      text: `SELECT relname::text FROM pg_catalog.pg_namespace AS n
        LEFT JOIN pg_catalog.pg_class ON relnamespace = n.oid WHERE nspname = $1`,
      values: [name],
    },
  ]);
  const [[encoding] = [], relations = []] = results.slice(before.length).map((rows) => rows.flat());
  if (encoding !== "UTF8") {
    throw new StoreError(
      `This database's encoding is ${encoding}, which cannot keep all text. Use one created with ENCODING 'UTF8'`,
    );
  }
  if (relations.includes("store_format")) return "store";
  if (relations.length === 0) return "no schema";
  if (relations[0] === null) return "empty schema";
  throw new StoreError(
    `The schema ${name} holds another program's tables. Give the store a schema of its own`,
  );
}

async function create(lease: Lease, name: string, finding: Finding): Promise<void> {
  // Even with IF NOT EXISTS, CREATE SCHEMA takes a right that the schema's owner may lack.
  const texts = schemaStatements(name).slice(finding === "empty schema" ? 1 : 0);
  try {
    await lease.send(texts.map((text) => ({ text })));
  } catch (error) {
    const { cause } = error as { cause?: { code?: string } };
    if (cause?.code !== NO_RIGHT) throw error;
    const flag = name === DEFAULT_SCHEMA ? "" : ` --schema ${name}`;
    throw new StoreError(
      `There is no store in the schema ${name}, and this role may not create one. Have an administrator run the SQL from \`toolwarden migrate --print${flag}\``,
      { cause },
    );
  }
}
