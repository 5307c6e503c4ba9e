import { join } from "node:path";
import { sqliteStore } from "toolwarden/sqlite";
import { describe } from "vitest";
import { scratch } from "../support/gate.ts";
import { storeContract } from "./contract.ts";

describe("SQLite", () => {
  storeContract(() => {
    const path = join(scratch(), "warden.db");
    return (options) => sqliteStore(path, options);
  });
});
