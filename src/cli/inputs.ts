// The flags that several commands share, and what they name.
import { Option } from "commander";
import type { Store } from "../gate/store.ts";
import { readTextFile } from "../policy/text-file.ts";

export function storeOption(): Option {
  return new Option("--store <store>", "a SQLite file, or a postgres:// URL")
    .env("TOOLWARDEN_STORE")
    .makeOptionMandatory();
}

export function jsonOption(): Option {
  return new Option("--json", "print the answer as JSON");
}

/** Opens the store that `--store` names. Unless it is only read, a missing one is created. */
export async function openStore(
  location: string,
  { readOnly }: { readOnly: boolean },
): Promise<Store> {
  // A mistyped URL must not be taken for a path, which errors quote, password and all.
  if (/:\/\/|^postgres(ql)?:|password=/i.test(location)) {
    const { postgresStore } = await import("../stores/postgres.ts").catch(explainMissingDriver);
    return postgresStore(location, { readOnly });
  }
  const { sqliteStore } = await import("../stores/sqlite.ts");
  return sqliteStore(location, { readOnly });
}

function explainMissingDriver(cause: NodeJS.ErrnoException): never {
  if (!cause.code?.endsWith("MODULE_NOT_FOUND") || !cause.message.includes("'pg'")) throw cause;
  throw new Error("A PostgreSQL store needs the package pg. Run: npm install pg", { cause });
}

/** Opens a store that exists, for reading only. */
export async function reading<T>(location: string, use: (store: Store) => Promise<T>): Promise<T> {
  const store = await openStore(location, { readOnly: true });
  try {
    return await use(store);
  } finally {
    await store.close();
  }
}

/** The file's lines, each ending in "\n" whichever system or editor saved it. */
export async function readLines(path: string): Promise<string> {
  const text = await readTextFile(path).catch((cause: Error) => {
    throw new Error(`${path}: ${cause.message}`, { cause });
  });
  return `${text.replaceAll("\r\n", "\n").trim()}\n`;
}

/** Each value is one or more keys, or the path of a file that has one to a line. */
export async function readPublicKeys(values: string[]): Promise<string[]> {
  const texts = await Promise.all(
    values.map((value) => (/\+[0-9a-f]{8}\+|^PRIVATE\+/.test(value) ? value : readLines(value))),
  );
  return texts.flatMap((text) => text.trim().split(/\s+/));
}
