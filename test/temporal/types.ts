// Only compiled: our structural types must fit Temporal's and the Agents SDK's own.
import { Agent, handoff } from "@openai/agents-core";
import { activityAsTool, statelessMcpServer } from "@temporalio/openai-agents/workflow";
import type { WorkerPlugin } from "@temporalio/worker";
import { proxyActivities } from "@temporalio/workflow";
import { guard } from "toolwarden";
import { type ActivityCallContext, guardWorker } from "toolwarden/temporal";
import { guardHandoff, withApproval } from "toolwarden/temporal/workflow";

const identify = ({ info }: ActivityCallContext) => ({ tenant: info.namespace });
export const plugin: WorkerPlugin = guardWorker(guard([], { identify }));

const { transfer } = proxyActivities<{ transfer(args: { amount: number }): Promise<string> }>({});
export const paid: Promise<string> = withApproval(transfer, { pollEvery: "1m" })({ amount: 1 });
// @ts-expect-error The activity's own argument types are kept.
withApproval(transfer)({ amount: "1" });

const parameters = { type: "object", properties: {} } as const;
export const agent = new Agent({
  name: "Teller",
  tools: [withApproval(activityAsTool({ name: "transfer", description: "Pays", parameters }))],
  mcpServers: [withApproval(statelessMcpServer("bank"))],
  handoffs: [guardHandoff("Teller", handoff(new Agent({ name: "Billing" })))],
});
