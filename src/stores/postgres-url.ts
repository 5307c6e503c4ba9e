// A pool for a URL. No error here quotes the URL, or has a cause that does.
import pg from "pg";
import { StoreError } from "../gate/store.ts";

const CONNECT_TIMEOUT_MS = 10_000;

export function poolFor(url: string): pg.Pool {
  const [, rest] = /^postgres(?:ql)?:\/\/(.*)$/i.exec(url) ?? [];
  if (rest === undefined) {
    throw new StoreError("A PostgreSQL store's URL looks like postgres://user:password@host/name");
  }
  const malformed =
    "The PostgreSQL URL is malformed. Check its port, and percent-encode any / ? # @ or % in its password and parameters";
  // Part of such a password would be taken for the host or the database, which errors do name.
  if (/[/?#].*@/.test(rest)) throw new StoreError(malformed);
  const config = {
    connectionString: url,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    fallback_application_name: "toolwarden",
    keepAlive: true,
    allowExitOnIdle: true,
  };
  try {
    // A pool would parse the URL only when it first connects.
    new pg.Client(config);
  } catch (error) {
    const { path, code } = error as NodeJS.ErrnoException;
    throw new StoreError(
      path ? `Cannot read ${path}, which the PostgreSQL URL names: ${code}` : malformed,
    );
  }
  return new pg.Pool(config);
}

/** Lets one string name a log, as `--store` needs. */
export function schemaIn(url: string): string | undefined {
  return new URLSearchParams(/\?[^#]*/.exec(url)?.[0]).get("toolwarden_schema") ?? undefined;
}
