// The package as a user gets it: packed, then installed from the registry's dependencies alone.
import { execFileSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { scratch } from "../support/gate.ts";
import { startPostgres } from "../support/postgres.ts";
import { ROOT } from "../support/process.ts";

const APP = `
async function main() {
  const gate = guard([await loadPolicy("policy.yaml")], {
    store: sqliteStore("warden.db"),
    signer: createSigner(readFileSync("toolwarden.key", "utf8")),
    identify: () => ({ principal: { id: "teller-1", roles: ["teller"] } }),
  });
  const transfer = gate.wrap(({ amount }) => amount, { tool: "transfer", schema: { type: "object" } });
  console.log(await transfer({ amount: 5 }), await transfer({ amount: 5000 }).catch((error) => error.code));
}
main();
`;
const IMPORTS = {
  toolwarden: "createSigner, guard, loadPolicy",
  "toolwarden/sqlite": "sqliteStore",
  "toolwarden/asap": "executeCapability",
  "node:fs": "readFileSync",
};

/** Every other entry point loads with no peer at all. */
const PEERS = {
  "./ai": "ai",
  "./langchain": "@langchain/core",
  "./openai-agents": "@openai/agents",
  "./postgres": "pg",
  "./temporal": "@temporalio/activity",
  "./temporal/workflow": "@temporalio/workflow",
};
const LOAD = `const name = process.argv[1];
import(name).then((esm) => console.log(JSON.stringify([esm, require(name)].map((each) => Object.keys(each).sort()))))`;

it("works with no framework present, through import and require", {
  timeout: 600_000,
}, async () => {
  const cwd = scratch();
  const run = (program, args, folder = cwd) =>
    execFileSync(program, args, { cwd: folder, encoding: "utf8" });
  run("npm", ["pack", "--silent", "--pack-destination", cwd], ROOT);
  const tarball = join(cwd, readdirSync(cwd)[0]);
  run("npx", ["publint", "--strict", tarball], ROOT);
  run("npx", ["attw", tarball], ROOT);

  writeFileSync(join(cwd, "package.json"), "{}");
  run("npm", ["install", "--ignore-scripts", tarball]);
  // Building SQLite again would take minutes.
  const binary = "node_modules/better-sqlite3/build/Release/better_sqlite3.node";
  cpSync(join(ROOT, binary), join(cwd, binary));
  for (const peer of Object.keys(manifest.peerDependencies))
    expect(existsSync(join(cwd, "node_modules", peer))).toBe(false);

  for (const entry of Object.keys(manifest.exports).filter((each) => !each.endsWith(".json"))) {
    // A link is quick, and shows the package this peer and none of the peer's own dependencies.
    const link = PEERS[entry] && join(cwd, "node_modules", PEERS[entry]);
    if (link) {
      mkdirSync(dirname(link), { recursive: true });
      symlinkSync(join(ROOT, "node_modules", PEERS[entry]), link);
    }
    const [imported, required] = JSON.parse(
      run("node", ["-e", LOAD, `toolwarden${entry.slice(1)}`]),
    );
    expect(imported, entry).not.toEqual([]);
    expect(required, entry).toEqual(imported);
    if (link) unlinkSync(link);
  }

  run("npx", ["toolwarden", "init"]);
  const head = (line) => Object.entries(IMPORTS).map(line).join("\n");
  writeFileSync(
    join(cwd, "app.mjs"),
    head(([from, names]) => `import { ${names} } from "${from}";`) + APP,
  );
  writeFileSync(
    join(cwd, "app.cjs"),
    head(([from, names]) => `const { ${names} } = require("${from}");`) + APP,
  );
  for (const app of ["app.mjs", "app.cjs"]) expect(run("node", [app])).toMatch(/5.* TOOL_DENIED/);
  const verified = run("npx", [
    "toolwarden",
    "audit",
    "verify",
    "--store",
    "warden.db",
    "--public-key",
    "toolwarden.pub",
  ]);
  expect(verified).toContain("verifies: 6 receipts");

  const migrate = (...flags) => run("npx", ["toolwarden", "migrate", ...flags]);
  expect(migrate("--print")).toContain("CREATE TABLE");
  const server = await startPostgres();
  onTestFinished(server.stop);
  expect(() => migrate("--store", server.url)).toThrow("npm install pg");
  // The oldest driver that we name as a peer.
  run("npm", ["install", "--ignore-scripts", "pg@8.11.0"]);
  for (const app of ["app.mjs", "app.cjs"]) {
    const source = readFileSync(join(cwd, app), "utf8").replace("warden.db", server.url);
    writeFileSync(join(cwd, app), source.replaceAll("sqlite", "postgres"));
    expect(run("node", [app])).toMatch(/5.* TOOL_DENIED/);
  }
});
