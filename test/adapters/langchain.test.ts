import { ToolMessage } from "@langchain/core/messages";
import { RunnableLambda } from "@langchain/core/runnables";
import { DynamicStructuredTool, StructuredTool, tool } from "@langchain/core/tools";
import { convertToOpenAITool } from "@langchain/core/utils/function_calling";
import {
  Command,
  interrupt,
  MemorySaver,
  MessagesAnnotation,
  Send,
  StateGraph,
} from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { createAgent, tool as headless } from "langchain";
import { approvalsOf, findToolwardenError, guardTools, stopOnRefusal } from "toolwarden/langchain";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { scriptedModel } from "../../examples/langchain/model.ts";
import { failureOf } from "../support/gate.ts";
import {
  amount,
  approver,
  desk,
  guardToolsSuite,
  HUGE,
  LARGE,
  SMALL,
  vouching,
} from "./guard-tools.ts";
import { adapterSuite } from "./suite.ts";

const GO = { messages: [{ role: "user", content: "Go" }] };
const THREAD = { configurable: { thread_id: "thread-1" } };
const make = (name, schema, execute, more) => tool(execute, { name, schema, ...more });
const outputsOf = ({ messages }) =>
  messages.filter(({ type }) => type === "tool").map(({ content }) => content);

function graph({ model, tools, checkpointer }, route = () => "tools") {
  return new StateGraph(MessagesAnnotation)
    .addNode("model", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
    .addNode("tools", new ToolNode(tools, { handleToolErrors: false }))
    .addEdge("__start__", "model")
    .addConditionalEdges("model", route)
    .compile({ checkpointer });
}

const HOSTS = {
  createAgent: (options) => createAgent({ middleware: [stopOnRefusal], ...options }),
  ToolNode: (options) => graph(options),
  "ToolNode with Send": (options) =>
    graph(options, (state) =>
      state.messages
        .at(-1)
        .tool_calls.map((call) => new Send("tools", { ...state, lg_tool_call: call })),
    ),
  "createAgent v1": (options) => HOSTS.createAgent({ ...options, version: "v1" }),
};

guardToolsSuite({
  make,
  guard: (tools, ...rest) =>
    Object.fromEntries(guardTools(Object.values(tools), ...rest).map((each) => [each.name, each])),
  call: (one, args, signal) => one.invoke(args, { signal }),
});

for (const host of ["createAgent", "ToolNode"]) {
  adapterSuite(host, {
    userOf: ({ context }) => context.user,
    validatesFirst: true,
    start:
      ({ gate, name, schema, execute }) =>
      (args, { user, signal }) => {
        const tools = guardTools([make(name, schema, execute)], gate);
        const model = scriptedModel({ tool: name, args });
        const agent = HOSTS[host]({ model, tools, checkpointer: new MemorySaver() });
        const run = async (input, at) => {
          const result = await agent.invoke(input, { ...at, context: { user }, signal });
          const [approval] = approvalsOf(result);
          if (!approval) return { result: outputsOf(result)[0] };
          const { config } = await agent.getState(THREAD);
          return { approval, resume: () => run(null, config) };
        };
        return run(GO, THREAD);
      },
  });
}

function bank(host, calls, options = {}, execute = () => "paid") {
  const made = desk();
  const paid = [];
  const pay = make("pay", amount, (args) => paid.push(args.amount) && execute());
  const [model, tools] = [scriptedModel(...calls), guardTools([pay], made.gate)];
  const agent = HOSTS[host]({ model, tools, checkpointer: new MemorySaver(), ...options });
  return { ...made, paid, model, agent, run: (input) => agent.invoke(input, THREAD) };
}

const codeOf = async (run) => findToolwardenError(await failureOf(run))?.code;

describe("pausing", () => {
  test.each(["createAgent", "ToolNode with Send"])("under %s a sibling runs once", async (host) => {
    const { gate, run, paid, story } = bank(host, [SMALL, LARGE]);
    const [id] = approvalsOf(await run(GO));
    await gate.approvals.approve(id, { approver });
    expect(outputsOf(await run(null))).toEqual(["paid", "paid"]);
    expect(paid).toEqual([5, 5000]);
    expect((await story()).filter((each) => each === "allow")).toHaveLength(2);
  });

  test.each([
    ["ToolNode", [SMALL, LARGE], {}],
    ["createAgent v1", [SMALL, LARGE], {}],
    ["createAgent", [LARGE], { checkpointer: undefined }],
  ])("%s throws where a pause is not safe", async (host, calls, options) => {
    const { run, paid, pending } = bank(host, calls, options);
    expect(await codeOf(run(GO))).toBe("APPROVAL_REQUIRED");
    expect(await pending()).toHaveLength(1);
    expect(paid).not.toContain(5000);
  });

  test("an agent inside a guarded tool does not pause, which would run that tool again", async () => {
    const { gate, agent } = bank("createAgent", [LARGE], { checkpointer: undefined });
    const tools = guardTools([make("clerk", z.object({}), () => agent.invoke(GO))], gate);
    const model = scriptedModel({ tool: "clerk", args: {} });
    const outer = HOSTS.createAgent({ model, tools, checkpointer: new MemorySaver() });
    expect(await codeOf(outer.invoke(GO, THREAD))).toBe("APPROVAL_REQUIRED");
  });

  test("no resume value allows a call, and a rejection denies it", async () => {
    const { gate, run, paid } = bank("createAgent", [LARGE]);
    const ids = approvalsOf(await run(GO));
    for (const input of [new Command({ resume: true }), null, new Command({ resume: "yes" })]) {
      expect(approvalsOf(await run(input))).toEqual(ids);
    }
    await gate.approvals.reject(ids[0], { approver });
    expect(await codeOf(run(new Command({ resume: true })))).toBe("TOOL_DENIED");
    expect(paid).toEqual([]);
  });

  test("two gates pause in turn", async () => {
    const desks = [desk(), desk()];
    const pay = make("pay", amount, () => "paid");
    const tools = desks.reduceRight((each, { gate }) => guardTools(each, gate), [pay]);
    const { run } = bank("createAgent", [LARGE], { tools });
    let result = await run(GO);
    for (const { gate } of desks) {
      await gate.approvals.approve(approvalsOf(result)[0], { approver });
      result = await run(null);
    }
    expect(outputsOf(result)).toEqual(["paid"]);
  });

  test("a resume with null leaves the tool's own question unanswered", async () => {
    const { gate, run } = bank("createAgent", [LARGE], {}, () => interrupt("Sure?"));
    await gate.approvals.approve(approvalsOf(await run(GO))[0], { approver });
    const next = await run(null);
    expect([next.__interrupt__[0].value, approvalsOf(next)]).toEqual(["Sure?", []]);
  });
});

describe("stopOnRefusal", () => {
  test("ends the run before the model reads a denial, which it otherwise does", async () => {
    const { run, model } = bank("createAgent", [HUGE, HUGE]);
    expect([await codeOf(run(GO)), model.callCount]).toEqual(["TOOL_DENIED", 1]);
    const told = await bank("createAgent", [HUGE], { middleware: [] }).run(GO);
    expect(outputsOf(told)[0]).toContain("was denied");
  });

  test("leaves a tool's own error to the model", async () => {
    const { run, story } = bank("createAgent", [SMALL], {}, () =>
      Promise.reject(new Error("Down")),
    );
    expect(outputsOf(await run(GO))).toEqual(["Error: Down"]);
    expect(await story()).toEqual(["allow", "failed"]);
  });
});

const FOUND = { email: "payee@example.com" };
const message = (status) =>
  new ToolMessage({ content: JSON.stringify(FOUND), tool_call_id: "call-1", status });

test.each([
  ["an object", FOUND, true],
  ["content with an artifact", [FOUND, {}], true, { responseFormat: "content_and_artifact" }],
  ["a ToolMessage", message("success"), true],
  ["a Command", new Command({ update: { messages: [message("success")] } }), true],
  ["an error message", message("error"), false],
])("what %s vouches for", async (_kind, result, isTrusted, more = {}) => {
  const { gate, trusts } = vouching();
  const [find] = guardTools([make("find", amount, () => result, more)], gate);
  await find.invoke({ type: "tool_call", id: "call-1", name: "find", args: SMALL.args });
  expect(await trusts(FOUND.email)).toBe(isTrusted);
});

class Pay extends StructuredTool {
  name = "pay";
  schema = amount;
  _call = async () => "paid";
}

class PrivatePay extends StructuredTool {
  #word = "paid";
  name = "pay";
  schema = amount;
  get description() {
    return this.#word;
  }
  async _call() {
    return this.#word;
  }
}

class BoundPay extends Pay {
  name = "odd";
  call = (...args) => super.call(...args);
}

test.each([
  ["a subclass", () => new Pay()],
  ["private fields", () => new PrivatePay()],
  ["Zod 3", () => make("pay", z3.object({ amount: z3.number() }), () => "paid")],
  ["JSON Schema", () => make("pay", z.toJSONSchema(amount), () => "paid")],
  [
    "a wrap as func",
    (gate) => {
      const func = gate.wrap(() => "paid", { tool: "pay" });
      return new DynamicStructuredTool({ name: "pay", schema: amount, func });
    },
  ],
])("it guards a tool made with %s", async (_kind, build) => {
  const { gate, story } = desk();
  const [pay] = guardTools([build(gate)], gate);
  expect(convertToOpenAITool(pay)).toEqual(convertToOpenAITool(build(gate)));
  expect(await pay.invoke(SMALL.args)).toBe("paid");
  expect(await codeOf(pay.withConfig({}).invoke(HUGE.args))).toBe("TOOL_DENIED");
  expect(await story()).toEqual(["allow", "ran", "deny"]);
});

test("rules see bare text as args.input", async () => {
  const { gate } = desk({ rules: [{ id: "lists", allow: "shell", when: 'args.input == "ls"' }] });
  const [shell] = guardTools([tool((text) => `ran ${text}`, { name: "shell" })], gate);
  expect([await shell.invoke("ls"), await codeOf(shell.invoke("rm"))]).toEqual([
    "ran ls",
    "TOOL_DENIED",
  ]);
});

test.each([
  ["provider", { type: "odd" }],
  ["client runs it", headless({ name: "odd", description: "Odd", schema: amount })],
  ["runnable", RunnableLambda.from(() => 1).asTool({ name: "odd", schema: amount })],
  ["call of its own", new BoundPay()],
  ["invoke of its own", Object.assign(new Pay(), { name: "odd", invoke() {} })],
])("a tool is refused, unless it is named, with: %s", (why, odd) => {
  const { gate } = desk();
  expect(() => guardTools([odd], gate)).toThrow(why);
  expect(guardTools([odd], gate, { unguarded: ["odd"] })).toEqual([odd]);
});
