// `npm run conformance -- FOLDER`, where the folder holds vectors/, asap/exchanges.json and agentdojo/.
import { agentDojoChecks } from "./agentdojo.ts";
import { exchangeChecks } from "./exchanges.ts";
import { vectorChecks } from "./vectors.ts";

const folder = process.argv[2];
if (!folder) {
  console.error("Give the folder of test data: npm run conformance -- FOLDER. See CONTRIBUTING.md");
  process.exit(2);
}

const groups = {
  vectors: vectorChecks(folder),
  exchanges: await exchangeChecks(folder),
  agentdojo: await agentDojoChecks(folder),
};
for (const [group, results] of Object.entries(groups)) {
  const failed = results.filter(({ error }) => error !== undefined);
  for (const { name, error } of failed) console.error(`FAILED ${name}: ${error}`);
  console.log(`${group}: ${results.length - failed.length} passed, ${failed.length} failed`);
  if (failed.length > 0 || results.length === 0) process.exitCode = 1;
}
