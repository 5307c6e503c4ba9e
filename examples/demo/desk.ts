// What every process builds alike: the gate, the bank's tools and the agent.
import { fileURLToPath } from "node:url";
import { Agent, type RunContext, setTracingDisabled } from "@openai/agents";
import { createSigner, type Gate, guard, loadPolicy } from "toolwarden";
import { type AgentJwt, asapToolsForOpenAIAgents } from "toolwarden/openai-agents";
import { sqliteStore } from "toolwarden/sqlite";
import { ScriptedModel, type Turn } from "../../test/support/scripted-model.ts";
import { say } from "./terminal.ts";

/** What the host knows about a run. The model never sees it. */
export interface Teller {
  user: string;
}

export interface Settings {
  logPath: string;
  privateKey: string;
  bankUrl: string;
  agentJwt: AgentJwt;
  liveModel?: string;
}

export interface Desk {
  gate: Gate<RunContext<Teller>>;
  /** It has the live model if one was named, and otherwise one that plays the script. */
  agent(script: Turn[]): Agent<Teller>;
}

const TONES = { allow: "good", ask: "plain", deny: "bad", error: "bad" } as const;

// Otherwise the SDK uploads a trace of each run whenever a key is set.
setTracingDisabled(true);

export async function openDesk(settings: Settings): Promise<Desk> {
  const policy = await loadPolicy(fileURLToPath(new URL("policy.yaml", import.meta.url)));
  const gate = guard([policy], {
    store: sqliteStore(settings.logPath),
    signer: createSigner(settings.privateKey),
    identify: (run: RunContext<Teller>) => ({
      principal: { id: run.context.user, roles: ["teller"] },
    }),
    onDecision: ({ effect, tool, reason }) =>
      say("gate", `${effect} ${tool}${reason ? `: ${reason}` : ""}`, TONES[effect]),
  });
  const { bankUrl: provider, agentJwt, liveModel } = settings;
  const client = { provider, capabilities: ["transfer"], agentJwt };
  const tools = await asapToolsForOpenAIAgents(client, { gate });
  const instructions = "Make the payment that you are asked for, at once. Answer in one sentence.";
  return {
    gate,
    agent: (script) =>
      new Agent<Teller>({
        name: "payments",
        instructions,
        model: liveModel ?? new ScriptedModel(script),
        tools,
      }),
  };
}
