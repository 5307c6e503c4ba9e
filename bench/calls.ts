// The way into bench/peers, which is a package of its own, and from there back to ours.
import { execSync } from "node:child_process";
import { statSync } from "node:fs";

// Inside bench/peers, the name "toolwarden" does not resolve.
export * from "toolwarden";
export { postgresStore } from "toolwarden/postgres";
export { sqliteStore } from "toolwarden/sqlite";

const PEERS = new URL("peers/", import.meta.url);

/** Parts that install the peers if need be. The compiler must not follow their import. */
export function withPeers(file: string, names: string[]): Record<string, () => Promise<void>> {
  const part = (name: string) => async (): Promise<void> => {
    if (changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json")) {
      execSync("npm ci --ignore-scripts --no-audit --no-fund", { cwd: PEERS, stdio: "inherit" });
    }
    await (await import(new URL(file, PEERS).href))[name]();
  };
  return Object.fromEntries(names.map((name) => [name, part(name)]));
}

function changedAt(file: string): number {
  return statSync(new URL(file, PEERS), { throwIfNoEntry: false })?.mtimeMs ?? 0;
}
