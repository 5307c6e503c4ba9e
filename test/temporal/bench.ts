// For the benchmark, which cannot import this folder's packages itself.
import { randomUUID } from "node:crypto";
import { bundle, install, Worker } from "./fixtures.ts";
import { startTemporal } from "./server.ts";

/** Gives `work` a function for each list of plugins, which runs a workflow of one activity. */
export async function withWorkers(pluginLists, work) {
  const { client, native, stop } = await startTemporal();
  const running = [];
  try {
    await install();
    const workflowBundle = await bundle();
    const callers = [];
    for (const plugins of pluginLists) {
      const taskQueue = randomUUID();
      const activities = { transfer: async () => "sent" };
      const options = { connection: native, taskQueue, workflowBundle, activities, plugins };
      const worker = await Worker.create(options);
      running.push({ worker, done: worker.run() });
      callers.push((args) =>
        client.workflow.execute("call", {
          taskQueue,
          workflowId: randomUUID(),
          args: ["transfer", [args]],
        }),
      );
    }
    await work(callers);
  } finally {
    for (const { worker } of running) worker.shutdown();
    await Promise.all(running.map(({ done }) => done));
    await stop();
  }
}
