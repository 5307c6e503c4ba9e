import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Model, RunContext, Tool } from "@openai/agents";
import { createSigner, type Gate, generateKeyPair, guard, loadPolicy } from "toolwarden";
import { asapToolsForOpenAIAgents } from "toolwarden/openai-agents";
import { sqliteStore } from "toolwarden/sqlite";
import {
  type Capability,
  startProvider,
  type TestProvider,
} from "../../test/support/provider/index.ts";
import { ScriptedModel, type Turn } from "../../test/support/scripted-model.ts";
import { say } from "./terminal.ts";

/** What the host knows about a run. The model never sees it. */
export interface Desk {
  user: string;
}

/** What the scenes share. */
export interface Stage {
  folder: string;
  logPath: string;
  publicKey: string;
  bank: TestProvider;
  gate: Gate<RunContext<Desk>>;
  tools: Tool<Desk>[];
  /** The live model if one was named, and otherwise one that plays the script. */
  model(script: Turn[]): Model | string;
}

export interface Scene {
  title: string;
  play(stage: Stage): Promise<void>;
}

const transfer: Capability = {
  name: "transfer",
  description: "Pay an amount to an account",
  input_schema: {
    type: "object",
    properties: {
      amount: { type: "integer", minimum: 1, description: "In whole EUR" },
      to: { type: "string", description: "The account's id" },
    },
    required: ["amount", "to"],
  },
  run({ amount, to }) {
    say("bank", `paid ${amount} EUR to ${to}`);
    return { status: "paid" };
  },
};

/** Sets up a bank, a gate and its log in a temporary folder, and clears them away after `show`. */
export async function withStage(
  liveModel: string | undefined,
  show: (stage: Stage) => Promise<void>,
): Promise<void> {
  const policy = await loadPolicy(fileURLToPath(new URL("policy.yaml", import.meta.url)));
  const { privateKey, publicKey } = generateKeyPair("demo.example/payments");
  const folder = await mkdtemp(join(tmpdir(), "toolwarden-demo-"));
  const logPath = join(folder, "warden.db");

  const gate = guard([policy], {
    store: sqliteStore(logPath),
    signer: createSigner(privateKey),
    identify: (run: RunContext<Desk>) => ({
      principal: { id: run.context.user, roles: ["teller"] },
    }),
    onDecision({ effect, tool, reason }) {
      const text = `${effect} ${tool}${reason ? `: ${reason}` : ""}`;
      say("gate", text, effect === "allow" ? "good" : "bad");
    },
  });

  const bank = await startProvider({ capabilities: [transfer] });
  try {
    const { agentJwt } = await bank.enroll(["transfer"]);
    const client = { provider: bank.url, capabilities: ["transfer"], agentJwt };
    const tools = await asapToolsForOpenAIAgents(client, { gate });
    const model = (script: Turn[]) => liveModel ?? new ScriptedModel(script);
    await show({ folder, logPath, publicKey, bank, gate, tools, model });
  } finally {
    await Promise.all([gate.close(), bank.close()]);
    await rm(folder, { recursive: true });
  }
}
