import { generateText, isStepCount, jsonSchema, streamText, tool, toolSearch } from "ai";
import { answerPauses, guardTools, pausesOf, refusalOf, stopOnRefusal } from "toolwarden/ai";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { scriptedModel } from "../../examples/ai/model.ts";
import { failureOf } from "../support/gate.ts";
import { amount, approver, desk, guardToolsSuite, HUGE, LARGE, SMALL } from "./guard-tools.ts";
import { adapterSuite } from "./suite.ts";

const GO = [{ role: "user", content: "Go" }];

async function play(stream, given) {
  const options = { messages: GO, stopWhen: isStepCount(5), ...given };
  if (!stream) return generateText(options);
  const result = streamText({ ...options, onError() {} });
  const parts = [];
  for await (const part of result.stream) {
    if (part.type === "error") throw part.error;
    parts.push(part);
  }
  return { parts, steps: await result.steps, responseMessages: await result.responseMessages };
}

const outputsOf = ({ responseMessages }) =>
  responseMessages
    .flatMap(({ content }) => content)
    .flatMap((part) => (part.type === "tool-result" ? [part.output.value] : []));

guardToolsSuite({
  make: (_name, inputSchema, execute) => tool({ inputSchema, execute }),
  guard: guardTools,
  async call(one, args, abortSignal) {
    const options = { toolCallId: "call-1", messages: [], abortSignal };
    let last = one.execute(one.inputSchema.parse(args), options);
    if (last[Symbol.asyncIterator]) for await (const value of last) last = value;
    return last;
  },
});

describe.each([
  { mode: "generateText", stream: false },
  { mode: "streamText", stream: true },
])("$mode", ({ stream }) => {
  describe.each(["Zod", "JSON Schema"])("with %s", (kind) => {
    adapterSuite("AI SDK", {
      userOf: ({ context }) => context.user,
      validatesFirst: kind === "Zod",
      replayCode: "RUN_ALREADY_RESUMED",
      start({ gate, name, schema, execute }) {
        const inputSchema = kind === "Zod" ? schema : jsonSchema(z.toJSONSchema(schema));
        const tools = guardTools({ [name]: tool({ inputSchema, execute }) }, gate);
        return (args, { user, signal: abortSignal }) => {
          const model = scriptedModel([[{ tool: name, args }], "Done"]);
          const options = { model, tools, abortSignal, toolsContext: { [name]: { user } } };
          const run = async (messages) => {
            const result = await play(stream, { ...options, messages, prepareStep: stopOnRefusal });
            const pauses = JSON.parse(JSON.stringify(pausesOf(result)));
            const saved = JSON.parse(JSON.stringify([...messages, ...result.responseMessages]));
            const resume = async () => run([...saved, await answerPauses(pauses, { gate })]);
            if (pauses[0]) return { approval: pauses[0].request, resume };
            const code = result.steps[0].content.find(({ error }) => error)?.error.code;
            return code ? { code } : { result: outputsOf(result)[0] };
          };
          return run(GO);
        };
      },
    });
  });

  function bank(turns, { own, gateOptions, inner } = {}) {
    const made = desk({}, gateOptions);
    const paid = [];
    const execute = (args) => paid.push(args.amount);
    const pay = tool({ inputSchema: amount, execute, ...own });
    const tools = guardTools(inner ? guardTools({ pay }, inner) : { pay }, made.gate);
    const model = scriptedModel([...turns, "Done"]);
    const run = (more) => play(stream, { model, tools, ...more });
    const prompts = stream ? model.doStreamCalls : model.doGenerateCalls;
    async function pause() {
      const first = await run();
      const pauses = pausesOf(first);
      const yes = ({ approvalId }) => ({
        type: "tool-approval-response",
        approvalId,
        approved: true,
      });
      const forced = { role: "tool", content: pauses.map(yes) };
      const resume = (answer = forced, more = {}) =>
        run({ messages: [...GO, ...first.responseMessages, answer], ...more });
      return { first, pauses, resume, id: pauses[0].request };
    }
    return { ...made, paid, run, pause, prompts };
  }

  test("a denial is text for the model, unless stopWhen ends the loop at it", async () => {
    const told = bank([[HUGE]]);
    await told.run();
    expect(JSON.stringify(told.prompts[1].prompt)).toContain("was denied");

    const { run, prompts, paid } = bank([[SMALL, HUGE]]);
    const result = await run({ stopWhen: (so) => !!refusalOf(so) });
    expect(refusalOf(result)).toMatchObject({ code: "TOOL_DENIED", decision: { tool: "pay" } });
    expect([prompts.length, paid]).toEqual([1, [5]]);
  });

  test("an answer in the messages allows nothing, before the vote or after the call", async () => {
    const { gate, pause, paid } = bank([[SMALL, LARGE]]);
    const { pauses, resume, id } = await pause();
    expect(await answerPauses(pauses, { gate })).toBeUndefined();
    expect(await failureOf(resume())).toMatchObject({
      code: "APPROVAL_REQUIRED",
      approval: { id },
    });
    await gate.approvals.approve(id, { approver });
    await resume();
    expect(await failureOf(resume())).toMatchObject({ code: "APPROVAL_REQUIRED" });
    expect(paid).toEqual([5, 5000]);
  });

  test("when two gates ask, the resume waits for the second, and then runs once", async () => {
    const inner = desk().gate;
    const { gate, pause, paid } = bank([[LARGE]], { inner });
    const { resume, id } = await pause();
    await gate.approvals.approve(id, { approver });
    await inner.approvals.approve((await failureOf(resume())).approval.id, { approver });
    expect(paid).toEqual([]);
    await resume();
    expect(paid).toEqual([5000]);
  });

  test("an approval does not cover edited arguments", async () => {
    const { gate, pause, paid } = bank([[LARGE]]);
    const { first, resume, id } = await pause();
    await gate.approvals.approve(id, { approver });
    first.responseMessages[0].content[0].input = { amount: 9000 };
    expect(await failureOf(resume())).toMatchObject({ code: "APPROVAL_REQUIRED" });
    expect(paid).toEqual([]);
  });

  test("of three resumes at once, one runs the call", async () => {
    const { gate, pause, paid } = bank([[LARGE]]);
    const { resume, id } = await pause();
    await gate.approvals.approve(id, { approver });
    const one = () => resume(undefined, { prepareStep: stopOnRefusal }).catch((error) => error);
    const codes = (await Promise.all([one(), one(), one()])).map(({ code }) => code);
    expect(codes.filter(Boolean)).toEqual(["APPROVAL_REQUIRED", "APPROVAL_REQUIRED"]);
    expect(paid).toEqual([5000]);
  });

  test("a rejection is told to the model, and a forced answer is denied", async () => {
    const { gate, pause, paid, prompts } = bank([[LARGE]]);
    const { pauses, resume, id } = await pause();
    await gate.approvals.reject(id, { approver, comment: "Paid already" });
    const forced = resume(undefined, { prepareStep: stopOnRefusal });
    expect(await failureOf(forced)).toMatchObject({ code: "TOOL_DENIED" });
    await resume(await answerPauses(pauses, { gate }));
    expect(JSON.stringify(prompts[1].prompt)).toContain("Paid already");
    expect(paid).toEqual([]);
  });

  test("a tool's own needsApproval needs an answer of its own", async () => {
    const { gate, pause, paid } = bank([[LARGE, SMALL]], { own: { needsApproval: true } });
    const { pauses, resume, id } = await pause();
    await gate.approvals.approve(id, { approver });
    expect(await answerPauses(pauses, { gate })).toBeUndefined();
    await resume(await answerPauses(pauses, { gate, answer: ({ request }) => !!request }));
    expect(paid).toEqual([5000]);
  });

  test("a toolApproval that approves takes the pause away, and not the gate", async () => {
    const { run, paid, pending } = bank([[LARGE]]);
    const error = await failureOf(
      run({ toolApproval: () => "approved", prepareStep: stopOnRefusal }),
    );
    expect([[error.approval.id], paid]).toEqual([await pending(), []]);
  });

  test("with approvalWaitMs the call blocks in place of a pause", async () => {
    const onApproval = ({ id, status }) =>
      status === "pending" && gate.approvals.approve(id, { approver });
    const gateOptions = { approvalWaitMs: 20_000, onApproval };
    const { gate, run, paid } = bank([[LARGE]], { gateOptions });
    expect([pausesOf(await run()), paid]).toEqual([[], [5000]]);
  });
});

test("a resume as version 6 makes it runs once, and its replay is thrown to the host", async () => {
  const { gate } = desk();
  const tools = guardTools({ pay: tool({ inputSchema: amount, execute: () => "paid" }) }, gate);
  const first = await play(false, { model: scriptedModel([[LARGE]]), tools });
  await gate.approvals.approve(pausesOf(first)[0].request, { approver });
  const messages = [...first.responseMessages, await answerPauses(pausesOf(first), { gate })];
  const options = { messages, toolCallId: first.toolCalls[0].toolCallId };
  const prepare = (type) => () => {
    const results = { role: "tool", content: [{ type: "tool-result", output: { type } }] };
    stopOnRefusal({ steps: [], messages: [...messages, results] });
  };
  expect(await tools.pay.needsApproval(LARGE.args, options)).toBe(true);
  expect(await tools.pay.execute(LARGE.args, options)).toBe("paid");
  await failureOf(tools.pay.execute(LARGE.args, options));
  expect(prepare("text")).not.toThrow();
  expect(prepare("error-text")).toThrow("needs an approval");
});

test("a generator's early values still reach the stream", async () => {
  async function* execute() {
    yield* ["sending", "sent"];
  }
  const tools = guardTools({ pay: tool({ inputSchema: amount, execute }) }, desk().gate);
  const result = await play(true, { model: scriptedModel([[SMALL], "Done"]), tools });
  const early = result.parts.filter((part) => part.preliminary).map(({ output }) => output);
  expect([early, outputsOf(result)]).toEqual([["sending", "sent"], ["sent"]]);
});

test.each(["closes it", "aborts and never returns"])(
  "a stream fails if its reader %s",
  async (how) => {
    const { gate, story } = desk();
    async function* execute() {
      yield* [1, 2];
    }
    const { pay } = guardTools({ pay: tool({ inputSchema: amount, execute }) }, gate);
    const stop = new AbortController();
    const values = pay.execute(SMALL.args, { abortSignal: stop.signal });
    await values.next();
    await (how === "closes it" ? values.return() : stop.abort());
    expect(await story()).toEqual(["allow", "failed"]);
  },
);

test.each([
  ["has no execute", { inputSchema: amount }],
  ["provider runs", { type: "provider", id: "a.b", isProviderExecuted: true, execute: vi.fn() }],
  ["replaces its execute", toolSearch()],
  ["replaces its execute", { execute: vi.fn(), experimental_toolCaller: { type: "local" } }],
])("a tool is refused, unless it is named, when: %s", (why, odd) => {
  const { gate } = desk();
  expect(() => guardTools({ odd }, gate)).toThrow(why);
  expect(guardTools({ odd }, gate, { unguarded: ["odd"] }).odd).not.toHaveProperty("needsApproval");
});

test("a class keeps its private fields, under each of its names", async () => {
  class Pay {
    #word = "paid";
    inputSchema = amount;
    execute() {
      return this.#word;
    }
    toModelOutput({ output }) {
      return { type: "text", value: `${output}, ${this.#word}` };
    }
  }
  const [{ gate, log }, pay] = [desk(), new Pay()];
  const model = scriptedModel([[{ ...HUGE, tool: "send" }], "Done"]);
  const result = await play(false, { model, tools: guardTools({ pay, send: pay }, gate) });
  expect(outputsOf(result)).toEqual(["paid, paid"]);
  expect(await log()).toMatchObject([{ tool: "send" }, { status: "ran" }]);
});

test.each([
  [/amount/, { pay: tool({ inputSchema: z3.object({ sum: z3.number() }), execute() {} }) }],
  [/is a promise/, { pay: tool({ inputSchema: jsonSchema(Promise.resolve({})), execute() {} }) }],
  [/tools by name/, []],
])("it refuses with %s", (message, tools) => {
  expect(() => guardTools(tools, desk().gate)).toThrow(message);
});
