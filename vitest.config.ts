import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import tsconfig from "./tsconfig.json" with { type: "json" };

const alias = Object.entries(tsconfig.compilerOptions.paths).map(([name, [file]]) => ({
  find: new RegExp(`^${name}$`),
  replacement: fileURLToPath(new URL(file, import.meta.url)),
}));

export default defineConfig({
  resolve: { alias },
  test: {
    env: { OPENAI_AGENTS_DISABLE_TRACING: "1" },
    testTimeout: 60_000,
    hookTimeout: 60_000,
    projects: [
      {
        extends: true,
        test: {
          name: "unit",
          include: ["test/**/*.test.ts"],
          exclude: ["test/services/**", "**/node_modules/**"],
        },
      },
      {
        extends: true,
        resolve: { alias: { "@openai/agents": "openai-agents-oldest" } },
        test: {
          name: "oldest-sdk",
          include: ["test/openai-agents/**/*.test.ts"],
          env: { AGENTS_SDK: "oldest" },
        },
      },
      {
        extends: true,
        test: { name: "services", include: ["test/services/**/*.test.ts"], fileParallelism: false },
      },
    ],
  },
});
