import type { AgentIdentity } from "../../asap/identity.ts";
import type { RequestCapability } from "../../asap/reply.ts";
import type { Gate } from "../../gate/gate.ts";
import { assertKnownKeys } from "../../gate/known-keys.ts";
import { isRecord } from "../../log/json.ts";
import type { TellModel } from "./error-function.ts";

export interface AsapToolsForOpenAIAgentsOptions {
  /** Every call goes through it. Its `identify` gets the SDK's `RunContext`. */
  readonly gate?: Pick<Gate, "bind">;
  readonly tellModel?: TellModel;
  /** What `CapabilityNotGrantedError.requestCapability()` runs. Nothing else calls it. */
  readonly requestCapability?: RequestCapability;
  /** The client's identity. A call that lacks only its grant asks for it, and is retried once. */
  readonly escalate?: Pick<AgentIdentity, "provider" | "requestCapability">;
  /** JSON Schemas by capability id. The provider is not asked to describe these. */
  readonly inputSchemas?: Readonly<Record<string, unknown>>;
  /** Accepted for compatibility with `@asap-protocol/openai-agents`, and as unused as there. */
  readonly outputSchemas?: Readonly<Record<string, unknown>>;
  onDescribeError?(capabilityId: string, error: unknown): void;
  /** Builds a tool that takes any object when its description cannot be had. Off by default. */
  readonly allowPermissiveDescribeFallback?: boolean;
  /** Aborts the describes, and every later call of these tools. */
  readonly signal?: AbortSignal;
}

const OPTIONS = [
  "gate",
  "tellModel",
  "requestCapability",
  "escalate",
  "inputSchemas",
  "outputSchemas",
  "onDescribeError",
  "allowPermissiveDescribeFallback",
  "signal",
] satisfies (keyof AsapToolsForOpenAIAgentsOptions)[];

/** A misspelt or misplaced `gate` would leave the tools unguarded without a sign. */
export function checkOptions(options: AsapToolsForOpenAIAgentsOptions): void {
  assertKnownKeys("asapToolsForOpenAIAgents", options, OPTIONS);
  const { gate, escalate } = options;
  assertKnownKeys("tellModel", options.tellModel ?? {}, ["denials", "constraintViolations"]);
  if (gate !== undefined && !(isRecord(gate) && typeof gate.bind === "function")) {
    throw new TypeError("The option gate must be what guard([...]) returns");
  }
  if (escalate !== undefined && typeof escalate?.requestCapability !== "function") {
    throw new TypeError("The option escalate must be what createAgentIdentity() returns");
  }
}
