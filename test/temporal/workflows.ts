import { Agent, Handoff, handoff } from "@openai/agents-core";
import {
  activityAsTool,
  statefulMcpServer,
  statelessMcpServer,
  TemporalOpenAIRunner,
} from "@temporalio/openai-agents/workflow";
import {
  condition,
  defineSignal,
  proxyActivities,
  proxyLocalActivities,
  setHandler,
} from "@temporalio/workflow";
import { guardHandoff, rethrowGateFailure, withApproval } from "toolwarden/temporal/workflow";

const QUICK = { startToCloseTimeout: "1 minute", retry: { initialInterval: "50ms" } } as const;
const model = "scripted";

export async function call(name, args, { local = false, ...options } = {}) {
  const proxy = local ? proxyLocalActivities : proxyActivities;
  return proxy({ ...QUICK, ...options })[name](...args);
}

/** One after the other, under one activity id. */
export async function twice(args) {
  for (const _ of [1, 2]) await call("transfer", [args], { activityId: "same" });
}

export async function pay(payments, options) {
  const transfer = withApproval(proxyActivities(QUICK).transfer, options);
  return Promise.all(payments.map((args) => transfer(args)));
}

export async function assistant() {
  const parameters = { type: "object", properties: {} } as const;
  const agent = new Agent({
    name: "Teller",
    model,
    tools: [withApproval(activityAsTool({ name: "transfer", description: "Pays", parameters }))],
    mcpServers: [withApproval(statelessMcpServer("bank"))],
    mcpConfig: { errorFunction: null },
  });
  const run = new TemporalOpenAIRunner().run(agent, "Pay");
  return (await run.catch(rethrowGateFailure)).finalOutput;
}

export async function stateful() {
  const server = statefulMcpServer("vault", { config: { scheduleToStartTimeout: "3 seconds" } });
  await server.connect();
  return server.callTool("wire", {});
}

/** With `again`, it waits for the signal "next" and then runs once more. */
export async function triage({ swaps = false, clones = false, again = false } = {}) {
  const [billing, admin] = ["Billing", "Admin"].map(
    (name) => new Agent({ name, model, instructions: name }),
  );
  const toBilling = swaps ? new Handoff(billing, () => admin) : handoff(billing);
  const handoffs = [toBilling, handoff(admin)].map((each) => guardHandoff("Triage", each));
  if (clones) handoffs[0] = handoffs[0].clone().clone({ agent: admin });
  const agent = new Agent({
    name: "Triage",
    instructions: "Triage",
    model,
    handoffs,
  });
  const run = () => new TemporalOpenAIRunner().run(agent, "Help").catch(rethrowGateFailure);
  let result = await run();
  if (again) {
    let isNext = false;
    setHandler(defineSignal("next"), () => {
      isNext = true;
    });
    await condition(() => isNext);
    result = await run();
  }
  return result.lastAgent?.name;
}
