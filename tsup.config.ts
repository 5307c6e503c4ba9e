import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { defineConfig } from "tsup";
import tsconfig from "./tsconfig.json" with { type: "json" };

// The public imports are listed once, as the paths in tsconfig.json.
const entry = Object.fromEntries(
  Object.entries(tsconfig.compilerOptions.paths).map(([name, [file]]) => [
    name.split("/").slice(1).join("/") || "index",
    file,
  ]),
);

export default defineConfig({
  entry: { ...entry, cli: "src/cli/main.ts" },
  dts: { entry },
  format: ["esm", "cjs"],
  target: "node20",
  splitting: true,
  clean: true,
  removeNodeProtocol: false,
  async onSuccess() {
    const schema = execFileSync(process.execPath, ["dist/cli.js", "policy", "schema"]);
    writeFileSync("dist/policy.schema.json", schema);
  },
});
