// A worker in a process of its own, so that a test can kill it.
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { NativeConnection, Worker } from "@temporalio/worker";
import { createSigner, guard, loadPolicy } from "toolwarden";
import { sqliteStore } from "toolwarden/sqlite";
import { guardWorker } from "toolwarden/temporal";

const [address, taskQueue = "", folder = ""] = process.argv.slice(2);
const gate = guard([await loadPolicy(join(folder, "policy.json"))], {
  store: sqliteStore(join(folder, "warden.db")),
  signer: createSigner(process.env.TOOLWARDEN_KEY),
  identify: () => ({ principal: { id: "teller-1" } }),
});
const worker = await Worker.create({
  connection: await NativeConnection.connect({ address }),
  taskQueue,
  workflowBundle: { codePath: join(folder, "bundle.js") },
  maxCachedWorkflows: 0,
  activities: {
    async transfer() {
      appendFileSync(join(folder, "ledger"), `${process.pid}\n`);
      await gate.flush();
      return "paid";
    },
  },
  plugins: [guardWorker(gate)],
});
await worker.run();
