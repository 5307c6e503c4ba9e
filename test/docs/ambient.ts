// What the docs' samples take for granted: the reader's own values. A library's names are imported.
import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import type { StructuredTool } from "@langchain/core/tools";
import type { BaseCheckpointSaver } from "@langchain/langgraph";
import type { Agent } from "@openai/agents";
import type { LanguageModel, ModelMessage, Tool, ToolSet } from "ai";
import type { Hono } from "hono";
import type { ReactAgent } from "langchain";
import type { Gate, GateOptions, PolicyGuard, Principal, Signer, Store } from "toolwarden";
import type { AffixioSdk } from "toolwarden/affixio";
import type { Pause } from "toolwarden/ai";
import type { AgentIdentity, AsapExecuteClient, sendAsapEnvelope } from "toolwarden/asap";
import type { Person } from "toolwarden/console";
import type { z } from "zod";

declare global {
  type Desk = { user: Principal };
  type Payment = { amount: number; to: string };
  type Job = { id: string };
  type Activities = { transfer(payment: Payment): Promise<string> };

  const gate: Gate;
  const rules: PolicyGuard;
  const store: Store;
  const signer: Signer;
  const options: GateOptions;
  const identify: () => { principal: Principal };
  const agent: Agent;
  const client: AsapExecuteClient;
  const parameters: z.ZodObject<{ order: z.ZodString; amount: z.ZodNumber }>;
  const issueRefund: (refund: { order: string; amount: number }) => Promise<string>;
  const send: (payment: Payment) => Promise<string>;
  const signToken: () => Promise<string>;
  const identityAtAirline: AgentIdentity;
  const provider: string;
  const request: Parameters<typeof sendAsapEnvelope>[1];
  const sdk: AffixioSdk;
  const app: Hono;
  const staffMemberOf: (request: Request) => Promise<Person | undefined>;
  const directory: { isActive(id: string): Promise<boolean> };
  const notifyManagers: (request: string | undefined) => Promise<void>;
  const chat: { post(text: string): Promise<void> };
  const audit: { append(entry: object): Promise<void> };
  const jobs: { save(job: object): Promise<void> };

  // Names that only one page has, or that mean something else on it.
  namespace resumingPage {
    const context: Desk;
    const contextFor: (user: string) => Promise<Desk>;
    const job: { state: string; user: string };
  }
  namespace aiPage {
    const model: LanguageModel;
    const refund: Tool<{ amount: number }, string, { user: string }>;
    const options: { model: LanguageModel; tools: ToolSet };
    const messages: ModelMessage[];
    const job: { pauses: Pause[]; messages: ModelMessage[] };
  }
  namespace langchainPage {
    const model: BaseChatModel;
    const refund: StructuredTool;
    const checkpointer: BaseCheckpointSaver;
    const agent: ReactAgent;
    const messages: { role: "user"; content: string }[];
    const config: { configurable: { thread_id: string } };
  }
  namespace temporalPage {
    const cases: { ownerOf(workflowId: string | undefined): Promise<Principal> };
    const taskQueue: string;
    const workflowsPath: string;
    const activities: Activities;
    const schema: z.ZodType<Payment>;
    const parameters: { type: "object"; properties: Record<string, object> };
  }
}
