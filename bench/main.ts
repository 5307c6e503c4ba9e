// Times the built package. `npm run bench -- check` runs one part; `bench:built` skips the build.
import { cpus } from "node:os";
import { adapters } from "./adapters.ts";
import { approvals } from "./approvals.ts";
import { asap } from "./asap.ts";
import { audit } from "./audit.ts";
import { withPeers } from "./calls.ts";
import { consolePages } from "./console.ts";
import { limits } from "./limits.ts";
import { postgres } from "./postgres.ts";
import { replay } from "./replay.ts";
import { sessions } from "./sessions.ts";
import { sizes } from "./sizes.ts";
import { soak } from "./soak.ts";
import { temporal } from "./temporal.ts";

const parts: Record<string, () => Promise<void>> = {
  ...withPeers("rows.ts", ["check", "guarded", "durable", "burst", "pool", "processes", "million"]),
  ...withPeers("probes.ts", ["probes"]),
  limits,
  approvals,
  sessions,
  postgres,
  replay,
  audit,
  console: consolePages,
  asap,
  adapters,
  temporal,
  sizes,
  soak,
};

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(parts);
console.log(`Node ${process.version}, ${cpus().length} cores of ${cpus()[0]?.model}`);
for (const name of chosen) {
  const part = parts[name];
  if (!part)
    throw new Error(`No part is called "${name}". There are: ${Object.keys(parts).join(", ")}`);
  await part();
}
