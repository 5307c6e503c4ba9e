import { createAgentIdentity, generateIdentityKey, hostIdOf } from "toolwarden/asap";
import { provide, transfer } from "./fixtures.ts";

const plain = (name) => ({ name, description: name });

/** A provider that knows a host, and the options for a new agent of that host. */
export async function hosted({ defaults = ["echo"], ...more } = {}) {
  const capabilities = [transfer, plain("echo"), plain("report")];
  const provider = await provide({ capabilities, ...more });
  const hostKey = generateIdentityKey();
  provider.operator.activateHost((await hostIdOf(hostKey)).split(":").at(-1), defaults);
  const options = {
    provider: provider.url,
    hostKey,
    agentKey: generateIdentityKey(),
    capabilities: ["echo"],
    pollIntervalMs: 5,
  };
  const requestsTo = (route) => provider.requests.filter(({ url }) => url.includes(route));
  const asked = () =>
    requestsTo("request-capability").flatMap(({ text }) => JSON.parse(text).capabilities);
  return { provider, options, requestsTo, asked };
}

/** An active agent. `person.answer` is what the provider's operator does when asked. */
export async function enrolled({ defaults, identityRates, ...own } = {}) {
  const { options, ...stage } = await hosted({ defaults, identityRates });
  const { operator } = stage.provider;
  const shown = [];
  const person = { answer: () => operator.approve(identity.agentId) };
  const onApproval = (approval) => {
    shown.push(approval);
    return person.answer();
  };
  const identity = await createAgentIdentity({ ...options, onApproval, ...own });
  return { ...stage, operator, identity, person, shown };
}
