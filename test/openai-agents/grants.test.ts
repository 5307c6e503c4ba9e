import { Agent, run } from "@openai/agents";
import { allow, deny, guard, policy } from "toolwarden";
import { capabilityGrant } from "toolwarden/asap";
import {
  asapToolsForOpenAIAgents,
  asapToolsForOpenAIAgentsSync,
  findToolwardenError,
} from "toolwarden/openai-agents";
import { describe, expect, test, vi } from "vitest";
import { failureOf, replying } from "../asap/fixtures.ts";
import { enrolled } from "../asap/identity-fixtures.ts";
import { durable, open } from "../support/gate.ts";
import { ScriptedModel } from "../support/scripted-model.ts";
import { connect, pay, play } from "./fixtures.ts";

const endOf = async (run) => findToolwardenError(await failureOf(run));
const story = async (log) => (await log()).map(({ effect, status }) => effect ?? status);
const onDemand = ["transfer"];
const echo = { tool: "echo", args: {} };
const small = policy({
  version: 1,
  rules: [{ id: "small", allow: "transfer", when: "args.amount <= 100" }],
});

describe("capabilityGrant", () => {
  test.each(["guard", "tools"])("catches a missing grant, with the hook of the %s", async (at) => {
    const { identity, requestsTo } = await enrolled({ onDemand });
    const hook = { [at]: { requestCapability: identity.requestCapability } };
    const { gate, log } = durable([capabilityGrant(identity, hook.guard)]);
    const tools = await asapToolsForOpenAIAgents(identity, { gate, ...hook.tools });

    const error = await endOf(play(tools, [pay(1)]));
    expect(error).toMatchObject({ code: "CAPABILITY_NOT_GRANTED", requiredCapability: "transfer" });
    expect(requestsTo("execute")).toEqual([]);
    await error.requestCapability();
    await play(tools, [pay(1)]);
    expect(await story(log)).toEqual(["deny", "allow", "ran"]);
  });

  test("shares one look-up, and drops it when the provider refuses", async () => {
    const { identity, operator, requestsTo } = await enrolled();
    const { gate, log } = durable([capabilityGrant(identity)]);
    const tools = await asapToolsForOpenAIAgents(identity, { gate });
    await play(tools, [Array(8).fill(echo), echo]);
    expect(requestsTo("status")).toHaveLength(1);

    operator.expireGrant(identity.agentId, "echo");
    for (const _ of [1, 2]) {
      expect(await endOf(play(tools, [echo]))).toMatchObject({ code: "CAPABILITY_NOT_GRANTED" });
    }
    expect((await story(log)).slice(-3)).toEqual(["allow", "not-started", "deny"]);
  });

  test("reads the list for a plain client, and fails on a token that is not accepted", async () => {
    const { client, sent } = await connect();
    const attempt = async (holder) => {
      const gate = guard([capabilityGrant(holder)]);
      return play(await asapToolsForOpenAIAgents(holder, { gate }), [pay(1)]);
    };
    await attempt(client);
    const refused = await endOf(attempt({ ...client, agentJwt: "not-a-token" }));
    expect(refused.cause.code).toBe("UNAUTHENTICATED");
    const none = await connect({ grants: [] });
    expect((await endOf(attempt(none.client))).code).toBe("CAPABILITY_NOT_GRANTED");
    expect([sent().length, none.sent().length]).toEqual([1, 0]);
  });

  test("passes handoffs and other tools, and denies a provider that it cannot ask", async () => {
    const { identity } = await enrolled();
    const gate = guard([capabilityGrant([identity])]);
    const effect = async (more) => (await gate.preview({ tool: "t", args: {}, ...more })).effect;
    expect(await effect({})).toBe("allow");
    expect(await effect({ provider: identity.provider })).toBe("allow");
    expect(await effect({ provider: identity.provider, capability: "report" })).toBe("deny");
    expect(await effect({ provider: `${identity.provider}v2`, capability: "echo" })).toBe("deny");
    expect(() => capabilityGrant([identity, identity])).toThrow(/two clients/);
    expect(() => capabilityGrant({ identity })).toThrow(/takes an agent identity/);
  });
});

describe("escalate", () => {
  const chains = {
    "the policy alone": () => [small],
    "the policy first": (identity) => [small, capabilityGrant(identity)],
    "the grant guard first": (identity) => [capabilityGrant(identity), small],
  };

  describe.each(Object.keys(chains))("with %s", (name) => {
    async function stage() {
      const stage = await enrolled({ onDemand });
      const { identity } = stage;
      const { gate, log } = durable(chains[name](identity));
      const { requestCapability } = identity;
      const options = { gate, escalate: identity, requestCapability };
      return { ...stage, log, tools: await asapToolsForOpenAIAgents(identity, options) };
    }

    test("a call escalates, and goes through the gate anew", async () => {
      const { tools, log, provider } = await stage();
      await play(tools, [pay(1)]);
      const refusal = name === "the policy alone" ? ["allow", "not-started"] : ["deny"];
      expect(await story(log)).toEqual([...refusal, "allow", "ran"]);
      expect(provider.executions).toHaveLength(1);
    });

    test("parallel calls share one approval", async () => {
      const { tools, shown, provider } = await stage();
      await play(tools, [[pay(1), pay(2), pay(3)]], { stream: true });
      expect([shown.length, provider.executions.length]).toEqual([1, 3]);
    });

    test("a call that the policy denies asks for nothing, even through the hook", async () => {
      const { tools, asked } = await stage();
      const error = await endOf(play(tools, [pay(101)]));
      if (name === "the grant guard first") {
        expect((await failureOf(error.requestCapability())).code).toBe("ESCALATION_REFUSED");
      } else expect(error.code).toBe("TOOL_DENIED");
      expect(asked()).toEqual([]);
    });
  });

  test("the retry can be denied", async () => {
    const { identity, shown, provider } = await enrolled({ onDemand });
    const gate = guard([{ name: "late", check: () => (shown.length ? deny("Closed") : allow()) }]);
    const tools = await asapToolsForOpenAIAgents(identity, { gate, escalate: identity });
    expect((await endOf(play(tools, [pay(1)]))).code).toBe("TOOL_DENIED");
    expect(provider.executions).toEqual([]);
  });

  test.each([
    ["transfer", 1],
    ["admin.delete", 0],
  ])("a provider that keeps wanting %s is asked %i times", async (required_capability, times) => {
    const error = { code: "capability_not_granted", data: { required_capability } };
    const { url, requests } = await replying(403, { error });
    const escalate = { provider: url.href, requestCapability: vi.fn() };
    const client = { provider: url, capabilities: ["transfer"] };
    const tools = asapToolsForOpenAIAgentsSync(client, { escalate });
    expect((await endOf(play(tools, [pay(1)]))).code).toBe("CAPABILITY_NOT_GRANTED");
    expect(escalate.requestCapability).toHaveBeenCalledTimes(times);
    expect(requests).toHaveLength(times + 1);
  });

  test("takes only an identity at the same provider", async () => {
    const { identity } = await enrolled();
    const build = (client, escalate) => () => asapToolsForOpenAIAgentsSync(client, { escalate });
    expect(build(identity, true)).toThrow(/createAgentIdentity/);
    expect(build({ ...identity, provider: `${identity.provider}v2` }, identity)).toThrow(/another/);
  });

  test("leaves no key or token in saved run state or the log", async () => {
    const { identity } = await enrolled({ onDemand });
    const { gate, log } = durable([open]);
    const tools = await asapToolsForOpenAIAgents(identity, { gate, escalate: identity });
    const agent = new Agent({
      name: "payments",
      tools,
      model: new ScriptedModel([pay(1), "Done"]),
    });
    const { state } = await run(agent, "Pay", { context: { identity } });
    expect(state.toString()).toContain(identity.agentId);
    expect(state.toString() + JSON.stringify(await log())).not.toMatch(/eyJhbGci|PRIVATE|"d":/);
  });
});
