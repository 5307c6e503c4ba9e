import { join } from "node:path";
import { sqliteStore } from "toolwarden/sqlite";
import { describe } from "vitest";
import { memoryStore } from "../../src/gate/memory-store.ts";
import { scratch } from "../support/gate.ts";
import { storeContract } from "./contract.ts";

describe("SQLite", () => {
  storeContract(() => {
    const path = join(scratch(), "warden.db");
    return (options) => sqliteStore(path, options);
  });
});

describe("the store behind a policy's cases", () => {
  const place = () => {
    const store = memoryStore(Date.now);
    return () => store;
  };
  storeContract(place, { isThrownAway: true });
});
