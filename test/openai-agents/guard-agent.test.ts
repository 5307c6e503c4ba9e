import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import { Agent, RunContext, RunState, webSearchTool } from "@openai/agents";
import { allow, guard, policy } from "toolwarden";
import {
  asapToolsForOpenAIAgentsSync,
  findToolwardenError,
  guardAgent,
} from "toolwarden/openai-agents";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { failureOf, never } from "../support/gate.ts";
import { desk, isOldest, MODES, PAY, payTool, play, scripted } from "./guard-agent-fixtures.ts";

const codeOf = async (run) => findToolwardenError(await failureOf(run))?.code;

test("each project loads its own SDK, in tests and in our source", async ({ task }) => {
  expect(isOldest).toBe(task.file.projectName === "oldest-sdk");
  const oldest = await import("openai-agents-oldest");
  const manifest = "../../node_modules/openai-agents-oldest/package.json";
  expect(createRequire(import.meta.url)(manifest).version).toBe("0.11.4");
  expect(Agent === oldest.Agent).toBe(isOldest);
  const guarding = () => guardAgent(new oldest.Agent({ name: "a" }), desk().gate);
  if (isOldest) expect(guarding().name).toBe("a");
  else expect(guarding).toThrow("same copy of @openai/agents");
});

describe.each(MODES)("a $mode run", ({ stream }) => {
  const teller = (tools, turns = [PAY, "Done"]) => scripted("teller", turns, { tools });

  test("decides once, though guarded twice, and names the agent", async () => {
    const { gate, story } = desk();
    const agent = teller([payTool().pay]);
    expect(guardAgent(guardAgent(agent, gate), gate, {})).toBe(agent);
    await play(agent, stream);
    expect(agent.model.toolResults).toEqual(["paid"]);
    expect(await story()).toEqual(["teller allow pay", "ran"]);
  });

  test("a denial ends the run, for a tool added later and for a clone", async () => {
    const { pay, execute } = payTool();
    const agent = guardAgent(teller([], [PAY, PAY]), desk(["pay"]).gate);
    const copy = agent.clone({ tools: [pay] });
    agent.tools.push(pay);
    expect(await codeOf(play(agent, stream))).toBe("TOOL_DENIED");
    expect(await codeOf(play(copy, stream))).toBe("TOOL_DENIED");
    expect(execute).not.toHaveBeenCalled();
  });

  test("tells the model of a denial when asked to", async () => {
    const agent = teller([payTool().pay]);
    await play(guardAgent(agent, desk(["pay"]).gate, { tellModel: { denials: true } }), stream);
    expect(agent.model.toolResults[0]).toContain("Not today");
  });

  test.each([
    ["a default", { amount: z.number().default(500) }, {}, { amount: 500 }],
    ["a null for an optional", { memo: z.string().optional() }, { memo: null }, {}],
    ["a missing optional", { memo: z.string().optional() }, {}, {}],
    ["a real null", { memo: z.string().nullable() }, { memo: null }, { memo: null }],
  ])("judges what the tool gets: %s", async (_name, shape, args, expected) => {
    const { gate, calls } = desk();
    const { pay, execute } = payTool({ parameters: z.object(shape) });
    await play(guardAgent(teller([pay], [{ tool: "pay", args }, "Done"]), gate), stream);
    expect(calls.map((call) => call.args)).toEqual([expected]);
    expect(execute.mock.calls.map(([given]) => given)).toEqual([expected]);
  });

  test.skipIf(isOldest)(
    "judges rewritten values, and a default that differs each time",
    async () => {
      const { gate, calls } = desk();
      let next = 0;
      const needsApproval = vi.fn(async () => false);
      const errorFunction = vi.fn();
      const parameters = z.object({
        to: z.string().toUpperCase(),
        n: z.number().default(() => next++),
      });
      const { pay, execute } = payTool({
        parameters,
        needsApproval,
        errorFunction,
        timeoutMs: 9000,
      });
      const turns = [{ tool: "pay", args: { to: "kp1" } }, "Done"];
      await play(guardAgent(teller([pay], turns), gate), stream);
      expect(calls[0].args.to).toBe("KP1");
      expect(execute.mock.calls.map(([given]) => given)).toEqual([calls[0].args]);
      expect(needsApproval.mock.calls[0][1]).toEqual({ to: "KP1", n: expect.any(Number) });
      expect(errorFunction).not.toHaveBeenCalled();
    },
  );

  test("a default that the SDK leaves out of the schema is judged, or nothing runs", async () => {
    const { gate, calls } = desk();
    const parameters = z.object({ amount: z.number().default(500), memo: z.string().optional() });
    const { pay, execute } = payTool({ parameters });
    await play(guardAgent(teller([pay], [{ tool: "pay", args: {} }, "Done"]), gate), stream);
    const expected = isOldest ? [] : [{ amount: 500 }];
    expect(calls.map((call) => call.args)).toEqual(expected);
    expect(execute.mock.calls.map(([given]) => given)).toEqual(expected);
  });

  test("never tries out a hand-written invoke", async () => {
    const invoke = vi.fn(async () => "paid");
    const agent = guardAgent(teller([{ ...payTool().pay, invoke }]), desk(["pay"]).gate);
    expect(await codeOf(play(agent, stream))).toBe("TOOL_DENIED");
    expect(invoke).not.toHaveBeenCalled();
  });

  test.each([
    ["JSON Schema", { type: "object", properties: { amount: { type: "string" } } }, false],
    ["Zod", z.object({ amount: z.number().refine((amount) => amount > 9) }), true],
  ])("arguments that miss a %s go back to the model", async (_name, parameters, strict) => {
    const { gate, story } = desk();
    const { pay, execute } = payTool({ parameters, strict });
    const agent = guardAgent(teller([pay]), gate);
    expect((await play(agent, stream)).finalOutput).toBe("Done");
    expect(execute).not.toHaveBeenCalled();
    expect((await story()).filter((line) => ["ran", "failed"].includes(line))).toEqual([]);
  });

  test.each([true, false])("a swallowed error is failed (tracingDisabled: %s)", async (off) => {
    const { gate, story } = desk();
    const execute = async ({ amount }) => {
      if (amount === 5) throw new Error("Down");
      await sleep(30);
    };
    const turns = [[PAY, { tool: "pay", args: { amount: 6 } }], "Done"];
    const agent = guardAgent(teller([payTool({ execute }).pay], turns), gate);
    await play(agent, stream, { config: { tracingDisabled: off } });
    expect((await story()).filter((line) => !line.includes("allow"))).toEqual(["failed", "ran"]);
  });

  test("a thrown error and a timeout are failed", async () => {
    const { gate, story } = desk();
    const broken = payTool({
      errorFunction: null,
      execute: () => Promise.reject(new Error("Down")),
    });
    await expect(play(guardAgent(teller([broken.pay]), gate), stream)).rejects.toThrow("Down");
    const hung = payTool({ timeoutMs: 500, execute: never });
    await play(guardAgent(teller([hung.pay]), gate), stream);
    expect(await story()).toEqual(["teller allow pay", "failed", "teller allow pay", "failed"]);
  });

  test("a timeout or an abort during the decision runs nothing", async () => {
    const { pay, execute } = payTool({ timeoutMs: 20 });
    const slow = guard([{ name: "slow", check: () => sleep(60).then(allow) }]);
    const agent = guardAgent(teller([pay]), slow);
    await play(agent, stream);
    expect(agent.model.toolResults[0]).toContain("timed out");

    const stop = new AbortController();
    const { gate, story } = desk([], { signal: () => stop.signal, onDecision: () => stop.abort() });
    const other = payTool({ execute });
    await play(guardAgent(teller([other.pay]), gate), stream, { signal: stop.signal }).catch(
      String,
    );
    await sleep(80);
    expect(execute).not.toHaveBeenCalled();
    expect(await story()).toEqual(["teller allow pay", "not-started"]);
  });

  test("a later guardrail stops the call before any gate is asked", async () => {
    const { gate, story } = desk();
    const { pay, execute } = payTool();
    const agent = guardAgent(teller([pay]), gate);
    const run = async () => ({ behavior: { type: "rejectContent", message: "No" } });
    pay.inputGuardrails.push({ type: "tool_input", name: "later", run });
    await play(agent, stream);
    expect(execute).not.toHaveBeenCalled();
    expect(await story()).toEqual([]);
  });

  test("a shared tool answers to the gates of whoever calls it", async () => {
    const [open, shut] = [desk(), desk(["pay"])];
    const { pay, execute } = payTool();
    const both = guardAgent(guardAgent(teller([pay]), open.gate), shut.gate);
    await play(teller([pay]), stream);
    await play(guardAgent(teller([pay]), open.gate), stream);
    expect(await codeOf(play(both, stream))).toBe("TOOL_DENIED");
    expect(execute).toHaveBeenCalledTimes(2);
    expect(await open.story()).toEqual([
      "teller allow pay",
      "ran",
      "teller allow pay",
      "not-started",
    ]);
    expect(await shut.story()).toEqual(["teller deny pay"]);
  });

  test("a tool's own approval pauses, and the gate decides on resume", async () => {
    const { gate, story } = desk();
    const agent = guardAgent(teller([payTool({ needsApproval: true }).pay]), gate);
    const paused = await play(agent, stream);
    expect(await story()).toEqual([]);
    const input = await RunState.fromString(agent, paused.state.toString());
    input.approve(input.getInterruptions()[0]);
    await play(agent, stream, { input });
    expect(await story()).toEqual(["teller allow pay", "ran"]);
  });

  test("a wrap of the same gate shares the decision, with its reference and secrets", async () => {
    const { gate, log } = desk();
    const schema = z.object({
      iban: z.string().meta({ secret: true }),
      memo: z.string().optional(),
    });
    const execute = gate.wrap(() => ({ id: "tx-1" }), {
      tool: "pay",
      schema,
      reference: (r) => r.id,
    });
    const turns = [{ tool: "pay", args: { iban: "DE89", memo: null } }, "Done"];
    await play(
      guardAgent(teller([payTool({ parameters: schema, execute }).pay], turns), gate),
      stream,
    );
    const receipts = await log();
    expect(receipts).toMatchObject([{ agent: "teller" }, { status: "ran", reference: "tx-1" }]);
    expect(JSON.stringify(receipts)).not.toContain("DE89");
  });

  test("a wrap's other calls are decided for themselves", async () => {
    const { gate, calls } = desk();
    const wrapped = gate.wrap(() => "paid", { tool: "pay" });
    const execute = async (args, context) => {
      await wrapped({ amount: 900 }, context);
      await wrapped(args, { user: "another" });
      await Promise.all([wrapped(args, context), wrapped(args, context)]);
    };
    await play(guardAgent(teller([payTool({ execute }).pay]), gate), stream);
    expect(calls.map((call) => call.args.amount)).toEqual([5, 900, 5, 5]);
  });

  test("an ASAP tool of the same gate decides once, and names the agent", async () => {
    const { gate, story } = desk();
    const fetch = async () => Response.json({ result: { ok: true } });
    const client = { provider: "http://127.0.0.1:1", capabilities: ["pay"], agentJwt: "t", fetch };
    await play(guardAgent(teller(asapToolsForOpenAIAgentsSync(client, { gate })), gate), stream);
    expect(await story()).toEqual(["teller allow pay", "ran"]);
  });

  test("a hosted tool is refused, at once or when added, unless named", async () => {
    const { gate } = desk();
    const agent = teller([webSearchTool()], ["Done"]);
    expect(() => guardAgent(agent, gate)).toThrow('unguarded: ["web_search"]');
    await play(guardAgent(agent, gate, { unguarded: ["web_search"] }), stream);
    const later = guardAgent(teller([]), gate);
    later.tools.push(webSearchTool());
    await expect(play(later, stream)).rejects.toThrow("cannot be guarded");
  });

  test("a tool that the SDK finds some other way is still guarded", async () => {
    const { pay, execute } = payTool();
    const agent = guardAgent(teller([]), desk(["pay"]).gate);
    agent.getAllTools = async () => [pay];
    expect(await codeOf(play(agent, stream))).toBe("TOOL_DENIED");
    expect(execute).not.toHaveBeenCalled();
  });
});

test("mistakes surface when guardAgent is called", () => {
  const agent = () => scripted("teller", [], { tools: [payTool().pay] });
  const rules = [{ id: "small", allow: "pay", when: "args.amuont < 9" }];
  expect(() => guardAgent(agent(), guard([policy({ version: 1, rules })]))).toThrow("amuont");
  const { gate } = desk();
  expect(() => guardAgent(agent(), gate, { tellmodel: {} })).toThrow('no option "tellmodel"');
  expect(() => guardAgent(agent(), gate, { unguarded: "pay" })).toThrow("list of tool names");
  expect(() => guardAgent(agent(), { gate })).toThrow("second argument");
  const changed = Object.assign(agent(), { getEnabledHandoffs: undefined });
  expect(() => guardAgent(changed, gate)).toThrow("has no getEnabledHandoffs");
});

test("a guarded agent's tool refuses a call from no known agent", async () => {
  const { pay, execute } = payTool();
  guardAgent(scripted("teller", [], { tools: [pay] }), desk().gate);
  await expect(pay.invoke(new RunContext(), '{"amount":5}')).rejects.toThrow("through run()");
  expect(execute).not.toHaveBeenCalled();
});
