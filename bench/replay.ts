import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { sqliteStore } from "toolwarden/sqlite";
import { FILL_RULES, fill } from "./fill.ts";
import { expectSame, heading, row, scratchFile } from "./measure.ts";
import { policyOf } from "./workload.ts";

const CLI = fileURLToPath(new URL("../dist/cli.js", import.meta.url));
/** Loaded into the command's own process. The peak of RSS comes from the system. */
const PROBE = `data:text/javascript,${encodeURIComponent(`process.on("exit", () => {
  gc();
  console.error(JSON.stringify([process.resourceUsage().maxRSS * 1024, process.memoryUsage().heapUsed]));
})`)}`;

/** With a small heap, a run that kept even 50 bytes of each receipt would crash. */
const NODE_FLAGS = ["--max-old-space-size=48", "--expose-gc", "--import", PROBE];

export async function replay(): Promise<void> {
  heading("toolwarden replay, with a ceiling lowered in every tool's rules");
  const [path, candidate] = [scratchFile(), scratchFile()];
  writeFileSync(candidate, JSON.stringify(policyOf(FILL_RULES)).replaceAll("> 9000", "> 8000"));
  const held = { receipts: 0, decisions: 0 };
  for (const size of [10_000, 100_000, 1_000_000]) {
    const added = await fill(sqliteStore(path), size - held.receipts);
    held.receipts += added.receipts;
    held.decisions += added.decisions;

    const start = performance.now();
    const { status, stdout, stderr } = spawnSync(
      process.execPath,
      [...NODE_FLAGS, CLI, "replay", candidate, "--store", path, "--json"],
      { encoding: "utf8" },
    );
    const seconds = (performance.now() - start) / 1000;
    if (status !== 0) throw new Error(stderr);
    const { decisions, changed, unknown } = JSON.parse(stdout);
    expectSame("The number of decisions", decisions, held.decisions);
    expectSame("The number of rules that change a decision", changed.length, FILL_RULES / 5);
    expectSame("The number of groups that cannot be replayed", unknown.length, 0);
    const [rss, heap] = JSON.parse(stderr).map((bytes: number) => (bytes / 1e6).toFixed(0));
    const label = `${size.toLocaleString("en-US")} receipts`;
    row(label, `${seconds.toFixed(1)} s`, `peak RSS ${rss} MB`, `kept ${heap} MB`);
  }
}
