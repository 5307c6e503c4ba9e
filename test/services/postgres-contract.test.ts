import { postgresStore } from "toolwarden/postgres";
import { afterAll, beforeAll, describe } from "vitest";
import { storeContract } from "../stores/contract.ts";
import { startPostgres } from "../support/postgres.ts";

let server;
let database;
let schemas = 0;

// The least convenient defaults that a database can have. Each test gets a schema of its own.
beforeAll(async () => {
  server = await startPostgres();
  database = await server.freshDatabase("TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'");
  for (const setting of [
    "default_transaction_isolation = serializable",
    "standard_conforming_strings = off",
    "bytea_output = escape",
    "search_path = ''",
  ]) {
    await database.query(`ALTER DATABASE ${database.name} SET ${setting}`);
  }
});
afterAll(() => server?.stop());

describe.each([
  ["PostgreSQL", "url"],
  ["PostgreSQL through PgBouncer", "pooledUrl"],
])("%s", (_, route) => {
  storeContract(() => {
    const schema = `log_${++schemas}`;
    return (options) => postgresStore(database[route], { schema, ...options });
  });
});
