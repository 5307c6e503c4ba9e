// A travel agency's agent hands a request to an airline, and then needs a grant that it lacks.
// Run it with `npx tsx examples/handoff/main.ts`. The model is scripted, so it needs no API key.
import { fileURLToPath } from "node:url";
import { Agent, run, setTracingDisabled } from "@openai/agents";
import { guard, loadPolicy } from "toolwarden";
import {
  type AgentIdentity,
  capabilityGrant,
  createAgentIdentity,
  generateIdentityKey,
  hostIdOf,
  jwtScope,
} from "toolwarden/asap";
import { asapAsRemoteAgent, guardAgent } from "toolwarden/openai-agents";
import type { TestProvider } from "../../test/support/provider/index.ts";
import { ScriptedModel } from "../../test/support/scripted-model.ts";
import { say, startAgency, startAirline } from "./providers.ts";

setTracingDisabled(true);
const agency = await startAgency();
const airline = await startAirline();

try {
  // 1. One identity for each provider. Neither holds a grant yet.
  const atAgency = await register(agency, []);
  const atAirline = await register(airline, ["book_seat"]);
  const client = { ...atAgency, capabilities: ["book_seat"] };

  // 2. The agency's token may not travel to the airline.
  await asapAsRemoteAgent(client, airline.url).catch((error) => say("refused", error.message));

  // 3. One gate judges the handoff and the airline's tools.
  const policy = await loadPolicy(fileURLToPath(new URL("policy.yaml", import.meta.url)));
  const gate = guard([policy, jwtScope(), capabilityGrant(atAirline)], {
    onDecision: ({ effect, tool, reason }) =>
      say("gate", `${effect} ${tool}${effect === "deny" ? `: ${reason}` : ""}`),
  });
  const model = new ScriptedModel([
    { tool: "transfer_to_airline", args: {} },
    { tool: "book_seat", args: { flight: "LX 2084", price: 240 } },
    "You have seat 14A on LX 2084, for 240 EUR.",
  ]);
  const remote = await asapAsRemoteAgent(client, airline.url, {
    name: "airline",
    model,
    gate,
    remoteAgentJwt: atAirline.agentJwt,
    toolsOptions: { escalate: atAirline },
  });
  const desk = new Agent({ name: "desk", model, handoffs: [remote] });
  guardAgent(desk, gate);

  // 4. The handoff brings back an offer. Booking it waits until the operator grants book_seat.
  const request = "Book me a flight to Lisbon";
  say("user", request);
  const result = await run(desk, request);
  say("agent", String(result.finalOutput));
} finally {
  await Promise.all([agency.close(), airline.close()]);
}

/** Registers a new agent, and plays the provider's operator, who approves what it asks for. */
async function register(provider: TestProvider, onDemand: string[]): Promise<AgentIdentity> {
  const hostKey = generateIdentityKey();
  provider.operator.activateHost((await hostIdOf(hostKey)).replace("urn:asap:host:", ""), []);
  const identity: AgentIdentity = await createAgentIdentity({
    provider: provider.url,
    hostKey,
    agentKey: generateIdentityKey(),
    capabilities: [],
    onDemand,
    pollIntervalMs: 50,
    onApproval({ code }) {
      say("operator", `approves the request with the code ${code}`);
      provider.operator.approve(identity.agentId);
    },
  });
  return identity;
}
