import { build } from "esbuild";
import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { ROOT } from "../support/process.ts";

test.each([
  ["ai", "ai"],
  ["langchain", "@langchain/core"],
])("toolwarden/%s imports our dependencies and %s alone", async (name, peer) => {
  const { metafile } = await build({
    entryPoints: [`${ROOT}src/adapter/${name}/index.ts`],
    bundle: true,
    packages: "external",
    platform: "node",
    metafile: true,
    write: false,
  });
  const packages = Object.values(metafile.outputs)
    .flatMap(({ imports }) => imports.map(({ path }) => path.match(/^(@[^/]+\/)?[^/]+/)[0]))
    .filter((each) => !each.startsWith("node:") && !(each in manifest.dependencies));
  expect([...new Set(packages)]).toEqual([peer]);
  expect(manifest.peerDependenciesMeta[peer]).toEqual({ optional: true });
});
