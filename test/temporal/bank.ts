// One dev server and one bundle for all tests, and a worker with its own queue and gate for each.
import { randomUUID } from "node:crypto";
import { policy } from "toolwarden";
import { guardWorker } from "toolwarden/temporal";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { durable } from "../support/gate.ts";
import { ScriptedModel } from "../support/scripted-model.ts";
import { agentsPlugin, bundle, here, install, Worker } from "./fixtures.ts";
import { startTemporal } from "./server.ts";

export const shared = {};
export const SMALL = { amount: 5, to: "acct-1" };
export const LARGE = { amount: 5000, to: "acct-1" };
export const BLOCKED = { amount: 5, to: "acct-blocked" };
export const approver = { id: "manager-1", roles: ["manager"] };

export function rulesWith(expiresIn = "1h") {
  const approvers = { roles: ["manager"], expiresIn };
  const pays = ["transfer", "wire"];
  return {
    version: 1,
    rules: [
      { id: "open", allow: [...pays, "split", "handoff:Billing"] },
      { id: "blocked", deny: pays, when: 'args.to == "acct-blocked"' },
      { id: "large", ask: pays, when: "args.amount > 1000", approvers },
    ],
  };
}

beforeAll(async () => {
  shared.server = await startTemporal();
  await install();
  shared.now = await bundle();
  shared.before = await bundle({ "toolwarden/temporal/workflow$": here("before.ts") });
}, 600_000);
afterAll(() => shared.server?.stop());

export async function serve({ taskQueue = randomUUID(), ...options }) {
  const connection = shared.server.native;
  const worker = await Worker.create({
    connection,
    taskQueue,
    workflowBundle: shared.now,
    maxHeartbeatThrottleInterval: "200ms",
    ...options,
  });
  const running = worker.run();
  const stop = async () => {
    if (worker.getState() === "RUNNING") worker.shutdown();
    await running;
  };
  onTestFinished(stop);
  return { taskQueue, stop };
}

export function begin(taskQueue, type, args, workflowId = `teller-1/${randomUUID()}`) {
  return shared.server.client.workflow.start(type, { taskQueue, workflowId, args });
}

export const userOf = ({ info }) => info.workflowExecution.workflowId.split("/")[0];
export const eventually = (read) => expect.poll(read, { timeout: 50_000, interval: 100 });

/** `guarding: false` gives the worker as it was before toolwarden. */
export async function bank(given = {}) {
  const {
    rules = rulesWith(),
    guards = [],
    gateOptions,
    guarding,
    script = [],
    act,
    worker,
  } = given;
  const made = durable([policy(rules), ...guards], {
    identify: (context) => ({ principal: { id: userOf(context) } }),
    ...gateOptions,
  });
  const ran = [];
  const pay = async (args) => {
    ran.push(args);
    await act?.(ran.length);
    return "paid";
  };
  const model = new ScriptedModel(script);
  const plugins = [agentsPlugin({ model, wire: pay, connection: shared.server.native })];
  if (guarding !== false) plugins.push(guardWorker(made.gate, guarding));
  const activities = { transfer: pay, split: pay, lookUp: pay };
  const { taskQueue, stop } = await serve({ activities, plugins, ...worker });
  const start = (type, ...args) => begin(taskQueue, type, args);
  return {
    ...made,
    ran,
    model,
    stop,
    start,
    run: async (type, ...args) => (await start(type, ...args)).result(),
    pending: (count) => pendingAt(made.gate, count),
    story: async () =>
      (await made.log()).map((each) => each.failure ?? each.effect ?? each.status ?? each.kind),
  };
}

export async function pendingAt(gate, count = 1) {
  const list = () => gate.approvals.list({ status: "pending" });
  await eventually(list).toHaveLength(count);
  return (await list()).map(({ id }) => id);
}

/** Resolves once the workflow has looked at the store this often in its present wait. */
export function polled(handle, times) {
  return eventually(async () => {
    const [activity] = (await handle.describe()).raw.pendingActivities;
    return activity?.activityType.name === "toolwarden-wait" ? activity.attempt : 0;
  }).toBeGreaterThan(times);
}
