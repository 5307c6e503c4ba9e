// With `temporal server start-dev` running: npm install && npm start
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client } from "@temporalio/client";
import { DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import { createSigner, generateKeyPair, guard, loadPolicy } from "toolwarden";
import { sqliteStore } from "toolwarden/sqlite";
import { findGateFailure, guardWorker } from "toolwarden/temporal";

Runtime.install({ logger: new DefaultLogger("ERROR") });
const here = (file) => fileURLToPath(new URL(file, import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "toolwarden-"));

const gate = guard([await loadPolicy(here("policy.yaml"))], {
  store: sqliteStore(join(folder, "warden.db")),
  signer: createSigner(generateKeyPair("example.com/payments").privateKey),
  // The workflow's id is the host's to choose, so it can say for whom the workflow runs.
  identify: ({ info }) => ({
    principal: { id: info.workflowExecution.workflowId.split("/")[0], roles: ["teller"] },
  }),
  // A person would vote in the console, at any time before the request expires.
  async onApproval({ id, status }) {
    console.log(`The request is ${status}`);
    const approver = { id: "manager-1", roles: ["manager"] };
    if (status === "pending") await gate.approvals.approve(id, { approver });
  },
});

const schema = { type: "object", properties: { amount: { type: "number" } }, required: ["amount"] };
const connection = await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS });
const taskQueue = "payments";
const worker = await Worker.create({
  connection,
  taskQueue,
  workflowsPath: here("workflows.js"),
  activities: { transfer: async ({ amount }) => `Paid ${amount}` },
  plugins: [guardWorker(gate, { tools: { transfer: { schema } } })],
});

const client = new Client({ connection });
await worker.runUntil(async () => {
  for (const amount of [50, 5000, 500_000]) {
    const options = { taskQueue, workflowId: `teller-1/${randomUUID()}`, args: [{ amount }] };
    try {
      console.log(await client.workflow.execute("pay", options));
    } catch (error) {
      const failure = findGateFailure(error);
      if (!failure) throw error;
      console.log(`${failure.code}: ${failure.reason}`);
    }
  }
});
await gate.close();
await connection.close();
rmSync(folder, { recursive: true });
