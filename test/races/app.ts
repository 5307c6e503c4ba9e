// The app that every process of a race runs, the test's own included.
import { join } from "node:path";
import { createSigner, guard, policy } from "toolwarden";
import { postgresStore } from "toolwarden/postgres";
import { sqliteStore } from "toolwarden/sqlite";

export const MAX = 1000;
export const MANAGER = { id: "manager-1", roles: ["manager"] };

const rules = policy({
  version: 1,
  rules: [
    { id: "tellers", allow: ["pay", "wire"] },
    { id: "four-eyes", ask: "wire", approvers: { roles: ["manager"] } },
  ],
  limits: [
    { id: "total", tools: "pay", sum: "args.amount", max: MAX, per: "args.account", window: "24h" },
  ],
});

export function openApp({ location, privateKey, timeoutMs }) {
  const store = location.startsWith("postgres:") ? postgresStore(location) : sqliteStore(location);
  const identify = () => ({ principal: { id: "teller-1" } });
  const gate = guard([rules], { store, signer: createSigner(privateKey), identify, timeoutMs });
  return { gate, store };
}

/** The file in which the tools note each time that they run. */
export function ledgerIn(folder) {
  return join(folder, "ledger");
}
