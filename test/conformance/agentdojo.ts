import { join } from "node:path";
import { SUITES, score, summaryOf } from "../../examples/agentdojo/replay.ts";

export async function agentDojoChecks(folder) {
  const results = [];
  for (const suite of SUITES) {
    for (const withSchemas of [true, false]) {
      const result = await score(join(folder, "agentdojo"), suite, withSchemas);
      const name = `${suite} ${withSchemas ? "with" : "without"} schemas`;
      results.push({ name, error: result.isOnTarget ? undefined : summaryOf(result) });
    }
  }
  return results;
}
