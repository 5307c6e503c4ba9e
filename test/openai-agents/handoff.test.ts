import {
  Agent,
  handoff,
  MemorySession,
  RunContext,
  Runner,
  RunState,
  run,
  tool,
} from "@openai/agents";
import { allow, deny, guard } from "toolwarden";
import { jwtScope } from "toolwarden/asap";
import {
  asapAsRemoteAgent,
  draftTaskRequestEnvelopeForRemoteAgent,
  findToolwardenError,
  guardAgent,
  sendAsapEnvelope,
} from "toolwarden/openai-agents";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { durable, failureOf, never } from "../support/gate.ts";
import { refuseRpc } from "../support/provider/index.ts";
import { ScriptedModel } from "../support/scripted-model.ts";
import { connect, pay } from "./fixtures.ts";

const answer = ({ input }) => ({ result: { text: `ANSWER to ${input.query}` } });
const toBank = (args = {}) => ({ tool: "transfer_to_bank", args });
const closed = { name: "closed", check: () => deny("Closed") };
const lookUp = (more = {}) =>
  tool({
    name: "look_up",
    description: "",
    parameters: z.object({}),
    execute: () => "PRIVATE",
    ...more,
  });
const ASK_BANK = { tool: "bank", args: { input: "Pay" } };
const LOOK_UP = { tool: "look_up", args: {} };

/** A desk agent that can hand off to a bank. One script plays both. */
async function setUp(script, { task = answer, via = (bank) => bank, ...options } = {}) {
  const { provider, client } = await connect({ task });
  const model = new ScriptedModel(script);
  const bank = await asapAsRemoteAgent(client, provider.url, { name: "bank", model, ...options });
  const desk = new Agent({ name: "desk", model, tools: [lookUp()], handoffs: [via(bank)] });
  const queries = () => provider.messages.map(({ payload }) => payload.input.query);
  const answersSeen = () =>
    model.requests.map(({ input }) => JSON.stringify(input).split("ANSWER").length - 1);
  return { provider, client, model, bank, desk, queries, answersSeen };
}

describe.each([false, true])("with stream: %s", (stream) => {
  async function finish(agent, input, options = {}) {
    const result = await run(agent, input, { ...options, stream });
    await result.completed;
    return result;
  }

  test("a handoff sends the latest message once, and every later turn has the answer", async () => {
    const { provider, model, desk, answersSeen } = await setUp([LOOK_UP, toBank(), pay(5), "Done"]);
    const context = {};
    const history = [
      { role: "user", content: "PRIVATE" },
      { role: "user", content: [{ type: "input_text", text: "Pay" }] },
    ];

    const result = await finish(desk, history, { context });

    expect(provider.messages).toMatchObject([
      { recipient: "urn:asap:agent:demo-gateway", payload: { input: { query: "Pay" } } },
    ]);
    expect(provider.messages[0]).toMatchObject(context.lastAsapHandoffEnvelope);
    expect(JSON.stringify(provider.requests)).not.toContain("PRIVATE");
    expect(answersSeen()).toEqual([0, 0, 1, 1]);
    expect(model.toolResults[1]).toContain("ANSWER to Pay");
    expect(model.requests[2].systemInstructions).not.toContain("ANSWER");
    expect(JSON.stringify(result.history)).toContain("ANSWER to Pay");
  });

  test("a run may start at the remote agent", async () => {
    const { bank, queries, answersSeen } = await setUp([pay(5), pay(6), "Done"]);
    await finish(bank, "Pay");
    expect(queries()).toEqual(["Pay"]);
    expect(answersSeen()).toEqual([1, 1, 1]);
  });

  test("a second handoff sends its own input", async () => {
    const via = (bank) => handoff(bank, { inputType: z.object({ n: z.number() }), onHandoff() {} });
    const back = { tool: "transfer_to_desk", args: {} };
    const script = [toBank({ n: 1 }), back, toBank({ n: 2 }), "Done"];
    const { bank, desk, queries, answersSeen } = await setUp(script, { via });
    bank.handoffs.push(desk);
    await finish(desk, "PRIVATE");
    expect(queries()).toEqual(['{"n":1}', '{"n":2}']);
    expect(answersSeen()).toEqual([0, 1, 1, 2]);
  });

  test("a resumed run keeps the answer and sends nothing", async () => {
    const { provider, bank, desk, queries, answersSeen } = await setUp([toBank(), LOOK_UP, "Done"]);
    bank.tools.push(lookUp({ needsApproval: true }));
    const saved = (await finish(desk, "Pay")).state.toString();
    const state = await RunState.fromString(desk, saved);
    state.approve(state.getInterruptions()[0]);

    expect((await finish(desk, state)).finalOutput).toBe("Done");
    expect(queries()).toEqual(["Pay"]);
    expect(answersSeen()).toEqual([0, 1, 1]);
    expect(saved).not.toContain(provider.requests.at(-1).headers.authorization.slice(7));
  });

  test("a session keeps the answer, and the next message is a new handoff", async () => {
    const { desk, queries, answersSeen } = await setUp([toBank(), "Done", toBank(), "Done"]);
    const session = new MemorySession();
    await finish(desk, "One", { session });
    await finish(desk, "Two", { session });
    expect(queries()).toEqual(["One", "Two"]);
    expect(answersSeen()).toEqual([0, 1, 1, 2]);
  });

  describe.each([false, true])("as a tool, with guardAgent: %s", (isGuarded) => {
    const denying = (name) => (call) => (call.tool === name ? deny("Closed") : allow());
    test.each([
      ["TOOL_DENIED", "handoff:bank", answer],
      ["TOOL_DENIED", "transfer", answer],
      ["TASK_FAILED", "nothing", () => ({ status: "failed" })],
      ["Done", "nothing", answer],
    ])("the host gets %s when %s is denied", async (end, denied, task) => {
      const gate = guard([{ name: "picky", check: denying(denied) }]);
      const { bank } = await setUp([pay(5), "Paid"], { gate, task });
      const tools = [bank.asTool({ onStream: stream ? () => {} : undefined })];
      const desk = new Agent({ name: "desk", model: new ScriptedModel([ASK_BANK, "Done"]), tools });
      const outcome = await finish(isGuarded ? guardAgent(desk, gate) : desk, "Pay").then(
        (result) => result.finalOutput,
        (error) => findToolwardenError(error)?.code,
      );
      expect(outcome).toBe(end);
    });
  });

  test.each([
    ["TASK_FAILED", () => ({ status: "failed" })],
    ["TASK_FAILED", () => ({ status: "cancelled" })],
    ["TASK_UNFINISHED", () => ({ status: "working" })],
    ["TASK_UNFINISHED", () => ({ status: "input_required" })],
    ["BAD_REPLY", () => ({ status: "fine" })],
    ["asap:rpc/remote_error", () => refuseRpc(-32603, "Internal error")],
  ])("%s ends the run before the model is asked", async (code, task) => {
    const { gate, log } = durable();
    const { desk, model } = await setUp([toBank(), "Done"], { task, gate });
    expect(await failureOf(finish(desk, "Pay"))).toMatchObject({ code });
    expect(model.requests).toHaveLength(1);
    expect((await log())[1]).toMatchObject({ status: "failed", code });
  });
});

test.each([
  ["with its answer", answer, "Done"],
  ["with none", () => ({ status: "working" }), "HANDOFF_ALREADY_SENT"],
])("a run stopped between the send and the model, %s, is not sent again", async (_, task, end) => {
  const { desk, bank, queries } = await setUp([toBank()], { task });
  const broken = await run(desk, "Pay", { stream: true });
  await failureOf(broken.completed);
  bank.model = new ScriptedModel(["Done"]);

  const resumed = run(desk, broken.state);

  expect(
    await resumed.then(
      (result) => result.finalOutput,
      (error) => error.code,
    ),
  ).toBe(end);
  expect(queries()).toEqual(["Pay"]);
});

const CONTEXTS = [{}, Object.freeze({})];
test.each(CONTEXTS)("nor is a run that started at the agent, with context %#", async (context) => {
  const { bank, queries } = await setUp([]);
  const broken = await run(bank, "Pay", { stream: true, context });
  await failureOf(broken.completed);
  const state = await RunState.fromString(bank, broken.state.toString());
  await expect(run(bank, state)).rejects.toMatchObject({ code: "HANDOFF_ALREADY_SENT" });
  expect(queries()).toEqual(["Pay"]);
});

test("concurrent runs that share an agent and a RunContext each get their own answer", async () => {
  const { bank, model, queries } = await setUp(["Done", "Done", "Done"]);
  const context = new RunContext({});
  await Promise.all(["A", "B", "C"].map((text) => run(bank, text, { context })));
  expect(queries().sort()).toEqual(["A", "B", "C"]);
  for (const { input } of model.requests) {
    expect(input).toHaveLength(2);
    expect(input[1].content).toContain(`ANSWER to ${input[0].content}`);
  }
});

test("a model's name is resolved by the run's own provider", async () => {
  const { bank, model, answersSeen } = await setUp([pay(5), "Done"], { model: undefined });
  const getModel = vi.fn(() => model);
  await new Runner({ modelProvider: { getModel } }).run(bank, "Pay");
  expect(getModel.mock.calls).toEqual([["gpt-4o-mini"], ["gpt-4o-mini"]]);
  expect(answersSeen()).toEqual([1, 1]);
  expect(bank.model).toBe("gpt-4o-mini");
});

test("an input filter decides what can leave", async () => {
  const only = (inputHistory) => (bank) =>
    handoff(bank, { inputFilter: () => ({ inputHistory, preHandoffItems: [], newItems: [] }) });
  const kept = await setUp([toBank(), pay(5), "Done"], { via: only("Redacted") });
  await run(kept.desk, "PRIVATE");
  expect(kept.queries()).toEqual(["Redacted"]);
  expect(kept.answersSeen()).toEqual([0, 1, 1]);

  const emptied = await setUp([toBank()], { via: only([]) });
  await expect(run(emptied.desk, "PRIVATE")).rejects.toMatchObject({ code: "HANDOFF_EMPTY" });
});

test("a conversation that the server keeps hides the request, so nothing is sent", async () => {
  const { desk, queries } = await setUp([toBank(), "Done"]);
  const error = await failureOf(run(desk, "Pay", { conversationId: "conversation-1" }));
  expect(error.code).toBe("HANDOFF_EMPTY");
  expect(queries()).toEqual([]);
});

describe("the gate", () => {
  const placings = [(gate) => ({ gate }), (gate) => ({ toolsOptions: { gate } })];

  test.each(placings)("guards the handoff and the tools, wherever it is given", async (place) => {
    const { gate, log } = durable([jwtScope()]);
    const { desk, provider } = await setUp([toBank(), pay(5), "Done"], place(gate));
    await run(desk, "Pay");
    const decisions = (await log()).filter(({ kind }) => kind === "decision");
    expect(decisions.map(({ tool }) => tool)).toEqual(["handoff:bank", "transfer"]);
    expect(decisions[0].kept.args).toEqual({ query: "Pay" });
    const sent = provider.requests.find(({ url }) => url === "/asap");
    expect(JSON.stringify(await log())).not.toContain(sent.headers.authorization.slice(7));
  });

  test("a denied handoff makes no request, for a clone too", async () => {
    const { desk, bank, provider } = await setUp([toBank()], { gate: guard([closed]) });
    provider.requests.length = 0;
    const context = {};
    await expect(run(desk, "Pay", { context })).rejects.toMatchObject({ code: "TOOL_DENIED" });
    const error = await failureOf(run(bank.clone({ name: "twin" }).clone({}), "Pay"));
    expect(error.decision.tool).toBe("handoff:twin");
    expect(provider.requests).toEqual([]);
    expect(context).toEqual({});
  });

  test("under guardAgent a handoff is decided once, and names its caller", async () => {
    const { gate, log } = durable();
    const { desk, queries } = await setUp([toBank(), pay(5), "Done"], { gate });
    guardAgent(desk, gate);
    await run(desk, "Pay");
    const decisions = (await log()).filter(({ kind }) => kind === "decision");
    expect(decisions.map(({ tool, agent, kept }) => [tool, agent ?? kept.agent])).toEqual([
      ["handoff:bank", "desk"],
      ["transfer", "bank"],
    ]);
    expect(queries()).toEqual(["Pay"]);
  });

  test.each(["desk", "bank"])("guardAgent alone stops a send, in a run from %s", async (root) => {
    const agents = await setUp([toBank()]);
    const gate = guard([jwtScope({ audience: "urn:asap:agent:other" })]);
    const error = await failureOf(run(guardAgent(agents[root], gate), "Pay"));
    expect(error.decision).toMatchObject({ tool: "handoff:bank", effect: "deny" });
    expect(agents.queries()).toEqual([]);
  });

  test("a second gate's denial tells the first that nothing started", async () => {
    const { gate, log } = durable();
    const { desk, queries } = await setUp([toBank()], { gate });
    await expect(run(guardAgent(desk, guard([closed])), "Pay")).rejects.toThrow("Closed");
    expect(await log()).toMatchObject([{ effect: "allow" }, { status: "not-started" }]);
    expect(queries()).toEqual([]);
  });

  test("two gates both see each token that is sent, on a retry too", async () => {
    const { client, provider } = await connect();
    const [sent, first, second] = [[], [], []];
    const reader = (seen) => {
      const check = async (_call, view) => {
        seen.push(`Bearer ${(await view.token()).value}`);
        return allow();
      };
      return guard([{ name: "reader", check }]);
    };
    const busyOnce = async (url, init) =>
      init.method === "POST" && sent.push(new Headers(init.headers).get("authorization")) === 1
        ? new Response("{}", { status: 429, headers: { "retry-after": "0" } })
        : fetch(url, init);
    const options = { gate: reader(first), model: new ScriptedModel(["Done"]) };
    const bank = await asapAsRemoteAgent({ ...client, fetch: busyOnce }, provider.url, options);
    await run(guardAgent(bank, reader(second)), "Pay");
    expect(new Set(sent).size).toBe(2);
    expect([first, second]).toEqual([sent, sent]);
  });

  test("a send names the agent whose tool made it, not an earlier handoff's", async () => {
    const { gate, log } = durable();
    const script = [{ tool: "transfer_to_intern", args: {} }, ASK_BANK, "Paid", "Done"];
    const { bank, model } = await setUp(script, { gate });
    const intern = new Agent({ name: "intern", model, tools: [bank.asTool({})] });
    await run(guardAgent(new Agent({ name: "boss", model, handoffs: [intern] }), gate), "Pay");
    expect((await log()).find(({ tool }) => tool === "handoff:bank").agent).toBe("intern");
  });

  test("a denied handoff that is resumed is judged again, under the same name", async () => {
    const { gate, log } = durable([closed]);
    const { desk } = await setUp([toBank()], { gate });
    const denied = await run(guardAgent(desk, gate), "Pay", { stream: true });
    await failureOf(denied.completed);
    await expect(run(desk, denied.state)).rejects.toMatchObject({ code: "TOOL_DENIED" });
    expect((await log()).map(({ agent }) => agent)).toEqual(["desk", "desk"]);
  });

  test("a history that looks answered is judged all the same", async () => {
    const { desk } = await setUp([toBank(), "Done"]);
    const { history } = await run(desk, "Pay");
    const { bank } = await setUp(["Done"], { gate: guard([closed]) });
    await expect(run(bank, history.slice(0, -1))).rejects.toMatchObject({ code: "TOOL_DENIED" });
  });

  test("sees the token that is sent", async () => {
    const seen = [];
    async function check(call, view) {
      seen.push([call.provider, `Bearer ${(await view.token()).value}`]);
      return allow();
    }
    const { bank, provider } = await setUp(["Done"], { gate: guard([{ name: "reader", check }]) });
    await run(bank.clone({}), "Pay", { context: Object.freeze({}) });
    expect(seen).toEqual([[provider.url.href, provider.requests.at(-1).headers.authorization]]);
  });
});

describe("across providers", () => {
  test("the client's token is refused before any request", async () => {
    const [home, away] = [await connect(), await connect()];
    for (const options of [undefined, { remoteAgentJwt: home.client.agentJwt }]) {
      await expect(asapAsRemoteAgent(home.client, away.provider.url, options)).rejects.toThrow(
        `client.agentJwt is scoped to ${home.provider.url}; pass remoteAgentJwt when providerUrl (${away.provider.url}) differs`,
      );
    }
    expect([...home.provider.requests, ...away.provider.requests]).toEqual([]);
  });

  test("remoteAgentJwt is the only token used, with the address that was set", async () => {
    const [home, away] = [await connect(), await connect()];
    const agentJwt = vi.fn();
    const address = { sender: "urn:asap:agent:desk", recipient: "urn:asap:agent:bank" };
    const bank = await asapAsRemoteAgent({ ...home.client, agentJwt }, away.provider.url, {
      ...address,
      skillId: "quote",
      mode: "autonomous",
      remoteAgentJwt: away.client.agentJwt,
      model: new ScriptedModel([pay(5), "Done"]),
    });
    await run(bank, "Pay");
    expect(agentJwt).not.toHaveBeenCalled();
    expect(away.sent()).toHaveLength(1);
    expect(away.provider.messages).toMatchObject([
      { ...address, payload: { skill_id: "quote" }, extensions: { asap_agent_mode: "autonomous" } },
    ]);
  });

  test("a closing slash makes no other provider", async () => {
    const { client, provider } = await connect({ prefix: "v1/" });
    const model = new ScriptedModel(["Done"]);
    await run(await asapAsRemoteAgent(client, provider.url.href.slice(0, -1), { model }), "Pay");
    expect(provider.requests.at(-1).url).toBe("/v1/asap");
  });
});

test.each(["run", "option"])("the %s's signal stops a send", async (whose) => {
  const stop = new AbortController();
  const reason = new Error("Stopped");
  const task = () => never(stop.abort(reason));
  const [forRun, toolsOptions] =
    whose === "run" ? [{ signal: stop.signal }, {}] : [{}, { signal: stop.signal }];
  const { desk } = await setUp([toBank()], { task, toolsOptions });
  expect(await failureOf(run(desk, "Pay", forRun))).toBe(reason);
});

test("a send has the client's timeout", async () => {
  const { client, provider } = await connect({ task: never });
  const hasty = { ...client, capabilities: [], timeoutMs: 50 };
  const bank = await asapAsRemoteAgent(hasty, provider.url, { model: new ScriptedModel([]) });
  await expect(run(bank, "Pay")).rejects.toMatchObject({ code: "TIMED_OUT" });
});

test.each(["emit", "getSystemPrompt"])("a runner that skips %s fails loudly", async (seam) => {
  const { bank } = await setUp(["Done"]);
  bank[seam] = Agent.prototype[seam];
  await expect(run(bank, "Pay")).rejects.toThrow("The handoff cannot be awaited");
});

test.each([
  [{ gates: 1 }, 'no option "gates"'],
  [{ gate: [closed] }, "what guard([...]) returns"],
  [{ gate: guard([closed]), toolsOptions: { gate: guard([closed]) } }, "differ"],
  [{ mode: "free" }, "mode must be"],
  [{ recipient: "https://bank.example" }, "recipient must be a URN"],
  [{ skillId: "" }, "skillId must be"],
  [{ remoteAgentJwt: null }, "remoteAgentJwt must be"],
])("bad options are refused before any request: %#", async (options, message) => {
  const { client, provider } = await connect();
  await expect(asapAsRemoteAgent(client, provider.url, options)).rejects.toThrow(message);
  expect(provider.requests).toEqual([]);
});

test("a provider accepts a draft, which holds no history", async () => {
  const { provider } = await connect();
  const turnInput = ["PRIVATE", "Pay"].map((content) => ({ role: "user", content }));
  const params = { mode: "delegated", providerUrl: provider.url, turnInput };
  const draft = draftTaskRequestEnvelopeForRemoteAgent(params);
  const { envelope } = await sendAsapEnvelope(provider.url, draft);
  expect(envelope.payload.result.echoed).toEqual({ query: "Pay", asap_agent_mode: "delegated" });
});
