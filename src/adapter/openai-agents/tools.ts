import { type FunctionTool, type RunContext, tool } from "@openai/agents";
import type { CapabilityDescription } from "../../asap/capabilities.ts";
import { type AsapExecuteClient, boundsOf, providerUrl } from "../../asap/client.ts";
import { sameProviderOrigin } from "../../asap/provider-scope.ts";
import { openGate } from "../../gate/gate.ts";
import { eitherSignal } from "../../gate/signals.ts";
import { allow } from "../../gate/verdict.ts";
import { coverApproval } from "./agent/pause.ts";
import { callCapability } from "./call.ts";
import { bindChain } from "./chain.ts";
import { describeAll } from "./describe.ts";
import { asapErrorFunction } from "./error-function.ts";
import { callerOf, markChained } from "./marks.ts";
import { type Named, nameCapabilities } from "./names.ts";
import { type AsapToolsForOpenAIAgentsOptions, checkOptions } from "./options.ts";
import { parametersOf } from "./parameters.ts";
import { assertNotOvertaken } from "./resume-once.ts";
import { watchRuns } from "./runs.ts";

type AsapTool = ReturnType<typeof tool>;

/** One tool for each of the client's capabilities, described by the provider. */
export async function asapToolsForOpenAIAgents(
  client: AsapExecuteClient,
  options: AsapToolsForOpenAIAgentsOptions = {},
): Promise<AsapTool[]> {
  const plan = planTools(client, options);
  const ids = plan.names.map(({ id }) => id).filter((id) => ownSchema(options, id) === undefined);
  return buildTools(plan, await describeAll(client, plan.provider, ids, options));
}

/** The same with no request. A capability that is not in `inputSchemas` takes any object. */
export function asapToolsForOpenAIAgentsSync(
  client: AsapExecuteClient,
  options: AsapToolsForOpenAIAgentsOptions = {},
): AsapTool[] {
  return buildTools(planTools(client, options), new Map());
}

interface Plan {
  readonly client: AsapExecuteClient;
  readonly options: AsapToolsForOpenAIAgentsOptions;
  readonly provider: URL;
  readonly names: readonly Named[];
}

/** Refuses bad configuration before any request. */
function planTools(client: AsapExecuteClient, options: AsapToolsForOpenAIAgentsOptions): Plan {
  checkOptions(options);
  boundsOf(client);
  if ("gate" in client) throw new TypeError("Pass gate in the options, not in the client");
  const provider = providerUrl(client.provider);
  if (options.escalate && !sameProviderOrigin(options.escalate.provider, provider)) {
    throw new TypeError("The identity in escalate is for another provider than these tools");
  }
  return { client, options, provider, names: nameCapabilities(client.capabilities) };
}

function ownSchema({ inputSchemas }: AsapToolsForOpenAIAgentsOptions, id: string): unknown {
  return inputSchemas && Object.hasOwn(inputSchemas, id) ? inputSchemas[id] : undefined;
}

function buildTools(
  { client, options, provider, names }: Plan,
  descriptions: ReadonlyMap<string, CapabilityDescription>,
): AsapTool[] {
  // With no gate of the host's, calls still take the one path, which checks their arguments.
  const gate = options.gate ?? openGate([{ name: "open", check: allow }]);
  const errorFunction = asapErrorFunction(options.tellModel);
  if (options.gate) watchRuns();

  return names.map(({ id, tool: name, modelName }) => {
    const described = descriptions.get(id);
    const { strict, schema } = parametersOf(id, described?.input_schema ?? ownSchema(options, id));
    const named = { tool: name, capability: id, schema };
    const chainUnder = bindChain(gate, named, provider, () => client.agentJwt);

    async function execute(
      args: unknown,
      context?: RunContext,
      details?: { signal?: AbortSignal; toolCall?: { callId: string } },
    ) {
      const signal = eitherSignal(options.signal, details?.signal);
      const { agent, wards = [] } = callerOf(details?.toolCall) ?? {};
      const chain = chainUnder(wards);
      const target = { client, options, chain, provider: provider.href, capability: id };
      try {
        return await callCapability(target, args, { context, signal, agent });
      } catch (error) {
        await assertNotOvertaken(details?.toolCall?.callId, error);
        const tell = chain.refuserOf(error)?.tellModel;
        if (!tell) throw error;
        return asapErrorFunction(tell)(context, error);
      }
    }

    const built = tool({
      name: modelName,
      description: described?.description || `ASAP capability: ${id}`,
      // The SDK types its parameters for schemas known at compile time.
      parameters: structuredClone(schema) as never,
      strict: strict as true,
      errorFunction,
      execute,
    }) as FunctionTool;
    markChained(built, chainUnder);
    if (options.gate) coverApproval(built, built.invoke);
    return built as AsapTool;
  });
}
