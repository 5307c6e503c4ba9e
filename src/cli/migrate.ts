import type { Command } from "commander";
import { STORE_FORMAT } from "../gate/store.ts";
import { DEFAULT_SCHEMA, schemaStatements } from "../stores/postgres-schema.ts";
import { openStore, storeOption } from "./inputs.ts";
import { say } from "./output.ts";

export function addMigrate(program: Command): void {
  program
    .command("migrate")
    .description("create a store's tables, or print the SQL that creates them in PostgreSQL")
    .addOption(storeOption().makeOptionMandatory(false))
    .option("--print", "print the SQL, and connect to nothing")
    .option("--schema <name>", `with --print, the schema's name (default: ${DEFAULT_SCHEMA})`)
    .action(migrate);
}

async function migrate(flags: { store?: string; print?: true; schema?: string }): Promise<void> {
  if (flags.print) {
    const statements = schemaStatements(flags.schema ?? DEFAULT_SCHEMA);
    const head = `-- toolwarden store format ${STORE_FORMAT}. Run this once, in one transaction.`;
    return say(head, ...statements.map((text) => `\n${text};`));
  }
  if (flags.store === undefined) {
    throw new Error("Give --store to create the tables, or --print to see their SQL");
  }
  if (flags.schema !== undefined) {
    throw new Error("With --store, name the schema in the URL: ?toolwarden_schema=NAME");
  }
  const store = await openStore(flags.store, { readOnly: false });
  try {
    // A store sets itself up when it is first used.
    await store.now();
  } finally {
    await store.close();
  }
  say(`The store is ready, in format ${STORE_FORMAT}`);
}
