import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { build } from "esbuild";
import ts from "typescript";
import { expect, test } from "vitest";
import manifest from "../package.json" with { type: "json" };
import tsconfig from "../tsconfig.json" with { type: "json" };
import { ROOT } from "./support/process.ts";

// As in CONTRIBUTING.md, from the top. A file beside the folders stands where its imports put it.
const LAYERS = [
  ["cli"],
  ["console"],
  ["audit"],
  ["adapter", "testing.ts"],
  ["stores"],
  ["index.ts", "asap.ts", "guard.ts"],
  ["guards"],
  ["asap", "policy"],
  ["gate"],
  ["log"],
];

const partOf = (file) => file.split("/", file.startsWith("adapter/") ? 2 : 1).join("/");
const layerOf = (file) => LAYERS.findIndex((layer) => layer.includes(file.split("/")[0]));

function mayImport(file, target) {
  const isEntry = (each) => !each.includes("/");
  if (layerOf(file) < 0) return false;
  return (
    partOf(file) === partOf(target) ||
    layerOf(file) < layerOf(target) ||
    (isEntry(file) && isEntry(target))
  );
}

test("imports point down the layers, types too, and no adapter imports another", () => {
  const files = readdirSync(`${ROOT}src`, { recursive: true }).filter((file) =>
    file.endsWith(".ts"),
  );
  const imports = files.flatMap((file) =>
    ts
      .preProcessFile(readFileSync(`${ROOT}src/${file}`, "utf8"))
      .importedFiles.filter(({ fileName }) => /^\..*\.ts$/.test(fileName))
      .map(({ fileName }) => [file, posix.join(file, "..", fileName)]),
  );
  expect(imports).toContainEqual(["gate/commit.ts", "log/tree.ts"]);
  expect(imports.filter(([file, target]) => !mayImport(file, target))).toEqual([]);
  expect([
    mayImport("log/a.ts", "gate/b.ts"),
    mayImport("adapter/ai/a.ts", "adapter/mcp/b.ts"),
  ]).toEqual([false, false]);
});

const PEERS = {
  "toolwarden/postgres": ["pg"],
  "toolwarden/temporal": ["@temporalio/activity"],
  "toolwarden/temporal/workflow": ["@temporalio/workflow"],
  "toolwarden/ai": ["ai"],
  "toolwarden/langchain": ["@langchain/core"],
  "toolwarden/openai-agents": ["@openai/agents"],
};

test.each(Object.entries(tsconfig.compilerOptions.paths))(
  "%s loads no peer but its own",
  async (name, [file]) => {
    const { metafile } = await build({
      entryPoints: [ROOT + file],
      bundle: true,
      packages: "external",
      platform: "node",
      metafile: true,
      write: false,
    });
    const packages = Object.values(metafile.outputs)
      .flatMap(({ imports }) => imports.filter(({ kind }) => kind !== "dynamic-import"))
      .map(({ path }) => path.match(/^(@[^/]+\/)?[^/]+/)[0]);
    const peers = packages.filter(
      (each) => !each.startsWith("node:") && !(each in manifest.dependencies),
    );
    expect([...new Set(peers)]).toEqual(PEERS[name] ?? []);
    for (const peer of peers)
      expect(manifest.peerDependenciesMeta[peer]).toEqual({ optional: true });
    if (name === "toolwarden") expect(packages).not.toContain("better-sqlite3");
  },
);
