import { spawnSync } from "node:child_process";
import { closeSync, openSync, statSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { sqliteStore } from "toolwarden/sqlite";
import { fill } from "./fill.ts";
import { expectSame, heading, row, scratchFile } from "./measure.ts";
import { signer } from "./workload.ts";

const CLI = fileURLToPath(new URL("../dist/cli.js", import.meta.url));
const RECEIPTS = Number(process.env.BENCH_RECEIPTS ?? 1_000_000);
const MAX_MB = 200;
/** Loaded into the command's own process. */
const PROBE = `data:text/javascript,${encodeURIComponent(
  'process.on("exit", () => console.error(JSON.stringify(process.resourceUsage())))',
)}`;

export async function audit(): Promise<void> {
  heading(`toolwarden audit, on ${RECEIPTS.toLocaleString("en-US")} receipts`);
  const [path, jsonl, note] = [scratchFile(), scratchFile(), scratchFile()];
  const { receipts } = await fill(sqliteStore(path), RECEIPTS);
  const store = ["--store", path];
  const verify = (label: string, ...source: string[]): void => {
    const answer = run(label, ["verify", ...source, "--public-key", signer.publicKey, "--json"]);
    expectSame("The number of receipts that verify", JSON.parse(answer).size, receipts);
  };

  verify("verify the store", ...store);
  run("export JSONL", ["export", ...store, "--save-checkpoint", note], jsonl);
  verify(
    `verify the export (${(statSync(jsonl).size / 1e6).toFixed(0)} MB)`,
    jsonl,
    "--checkpoint",
    note,
  );
  run("export CSV", ["export", ...store, "--format", "csv"], jsonl);
  const unfinished = run("list --no-outcome", ["list", ...store, "--no-outcome", "--json"]);
  expectSame("The number of calls with no outcome", JSON.parse(unfinished).length, 0);
}

/** Returns what the command printed, unless that went to a file. */
function run(label: string, args: string[], file?: string): string {
  const output = file ? openSync(file, "w") : "pipe";
  const start = performance.now();
  const { status, stdout, stderr } = spawnSync(
    process.execPath,
    ["--import", PROBE, CLI, "audit", ...args],
    { encoding: "utf8", stdio: ["ignore", output, "pipe"] },
  );
  const seconds = (performance.now() - start) / 1000;
  if (output !== "pipe") closeSync(output);
  if (status !== 0) throw new Error(`${label} failed: ${stdout ?? ""}${stderr}`);
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(stderr);
  const [mb, cpu] = [(maxRSS * 1024) / 1e6, (userCPUTime + systemCPUTime) / 1e6];
  row(label, `${seconds.toFixed(1)} s`, `CPU ${cpu.toFixed(1)} s`, `peak RSS ${mb.toFixed(0)} MB`);
  if (mb >= MAX_MB) throw new Error(`${label} must stay under ${MAX_MB} MB`);
  return stdout;
}
