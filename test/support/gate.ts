import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { allow, createSigner, generateKeyPair, guard, verifyLog } from "toolwarden";
import { sqliteStore } from "toolwarden/sqlite";
import { onTestFinished } from "vitest";

export const keys = generateKeyPair("example.com/test");
export const signer = createSigner(keys.privateKey);
export const open = { name: "open", check: allow };
export const never = () => new Promise(() => {});

export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "toolwarden-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A gate on a real SQLite file. */
export function durable(guards = [open], options = {}, path = join(scratch(), "warden.db")) {
  const store = options.store ?? sqliteStore(path);
  const gate = guard(guards, { signer, ...options, store });
  onTestFinished(() => gate.close().catch(() => {}));
  return {
    gate,
    store,
    path,
    log: () => gate.flush().then(() => readLog(store)),
    verify: () => gate.flush().then(() => verifyLog(store, { publicKeys: [keys.publicKey] })),
  };
}

export async function readLog(store) {
  const entries = [];
  for (;;) {
    const page = await store.entries(entries.length, 1000);
    if (page.length === 0) break;
    entries.push(...page);
  }
  return entries.map(({ receipt, details }) => ({
    ...JSON.parse(receipt),
    kept: JSON.parse(details),
  }));
}

/** The same store, with some methods replaced. */
export function altered(store, methods) {
  return new Proxy(store, { get: (target, name) => methods[name] ?? target[name]?.bind(target) });
}

export function failureOf(promise) {
  return promise.then(
    () => Promise.reject(new Error("The call succeeded")),
    (error) => error,
  );
}
