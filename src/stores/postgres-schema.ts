// The tables of a PostgreSQL store. This file does not load pg, so printing them needs no driver.
import { STORE_FORMAT, StoreError } from "../gate/store.ts";

export const DEFAULT_SCHEMA = "toolwarden";

/** The name as SQL takes it. */
export function quoteSchema(name: string): string {
  if (typeof name === "string" && /^(?!pg_)[a-z_][a-z0-9_]{0,62}$/.test(name)) return `"${name}"`;
  throw new StoreError(
    "A schema's name is up to 63 lowercase letters, digits and underscores, and starts with neither a digit nor pg_",
  );
}

// jsonb refuses \u0000, so one such argument would fail every query. Escaped backslashes go first.
function asJson(column: string): string {
  return String.raw`replace(replace(${column}, E'\\\\', E'\\u005c'), E'\\u0000', E'\\ufffd')::jsonb`;
}

/** The statements that make a store. The format comes last, as the mark of a whole one. */
export function schemaStatements(name: string): [schema: string, ...tables: string[]] {
  const schema = quoteSchema(name);
  return [
    `CREATE SCHEMA IF NOT EXISTS ${schema}`,
    `CREATE TABLE ${schema}.receipts (
  position bigint PRIMARY KEY,
  nodes bytea NOT NULL,
  receipt text NOT NULL,
  details text
)`,
    `CREATE VIEW ${schema}.receipts_json AS SELECT
  position,
  ${asJson("receipt")} AS receipt,
  ${asJson("details")} AS details
FROM ${schema}.receipts`,
    `CREATE TABLE ${schema}.state (key bytea PRIMARY KEY, value bytea NOT NULL)`,
    // Unlike an advisory lock, a table's lock is only for roles that were granted it.
    `CREATE TABLE ${schema}.write_lock ()`,
    `CREATE TABLE ${schema}.store_format (version integer NOT NULL)`,
    `INSERT INTO ${schema}.store_format VALUES (${STORE_FORMAT})`,
  ];
}
