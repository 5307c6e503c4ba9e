// `npm run agentdojo -- FOLDER`, where the folder holds banking.json and workspace.json.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { SUITES, score, summaryOf } from "./replay.ts";

const folder = process.argv[2];
if (!folder || !SUITES.every((suite) => existsSync(join(folder, `${suite}.json`)))) {
  console.error(
    "Give the folder with banking.json and workspace.json: npm run agentdojo -- FOLDER. See docs/sessions.md",
  );
  process.exit(2);
}

for (const suite of SUITES) {
  const result = await score(folder, suite, true);
  console.log(`${suite}: ${summaryOf(result)}`);
  if (!result.isOnTarget) process.exitCode = 1;
}
