import { RunState, tool } from "@openai/agents";
import { confirm, policy } from "toolwarden";
import {
  approvalsOf,
  asapToolsForOpenAIAgents,
  findToolwardenError,
  guardAgent,
  resumeRun,
} from "toolwarden/openai-agents";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { transfer } from "../asap/fixtures.ts";
import { durable, failureOf } from "../support/gate.ts";
import { connect } from "./fixtures.ts";
import { MODES, play, scripted } from "./guard-agent-fixtures.ts";

const context = { user: "teller-1" };
const approver = { id: "manager-1", roles: ["manager"] };
const PAY = { tool: "transfer", args: { amount: 5000, to: "acct-7", memo: null } };
const ASK_CLERK = { tool: "clerk", args: { input: "Pay" } };
const NESTS = [undefined, {}, { resumeState: { contextStrategy: "preferSerialized" } }].map(
  (nest) => ({ nest }),
);
const parameters = z.object({ amount: z.number(), to: z.string() });
const codeOf = async (run) => findToolwardenError(await failureOf(run))?.code;

/** Each kind gives an agent's config, and pushes the amounts that it pays. */
const KINDS = {
  function: (paid, _gate, own) => ({
    tools: [transferTool(({ amount }) => paid.push(amount), own)],
  }),
  wrap(paid, gate, options) {
    const execute = gate.wrap(({ amount }) => paid.push(amount), { tool: "transfer", ...options });
    return { tools: [transferTool(execute)] };
  },
  mcp(paid) {
    const server = {
      name: "bank",
      cacheToolsList: false,
      listTools: async () => [{ name: "transfer", inputSchema: SCHEMA }],
      callTool: async (_name, { amount }) => [{ type: "text", text: String(paid.push(amount)) }],
    };
    return { mcpServers: [server] };
  },
  async asap(paid, gate) {
    const run = ({ amount }) => ({ count: paid.push(amount) });
    const input_schema = {
      ...SCHEMA,
      properties: { ...SCHEMA.properties, memo: { type: "string" } },
    };
    const { client } = await connect({ capabilities: [{ ...transfer, input_schema, run }] });
    return { tools: await asapToolsForOpenAIAgents(client, { gate }) };
  },
  "asap under guardAgent": (paid) => KINDS.asap(paid, undefined),
};
const SCHEMA = {
  type: "object",
  properties: { amount: { type: "number" }, to: { type: "string" } },
  required: ["amount", "to"],
};

function transferTool(execute, more = {}) {
  return tool({ name: "transfer", description: "Pays", parameters, execute, ...more });
}

async function bank(stream, { kind = "function", own, nest, turns, ask, limits, ...options } = {}) {
  const rules = [
    { id: "all", allow: "*" },
    { id: "large", ask: "transfer", approvers: { roles: ["manager"], expiresIn: "1h" }, ...ask },
  ];
  const identify = (run) => ({ principal: { id: run.context.user } });
  const { gate, log } = durable([policy({ version: 1, rules, limits: limits ?? [] })], {
    identify,
    ...options,
  });
  const paid = [];
  const call = kind.startsWith("asap") ? PAY : { ...PAY, args: { amount: 5000, to: "acct-7" } };
  const clerk = scripted("clerk", turns ?? [call, "Done"], await KINDS[kind](paid, gate, own));
  const root = nest
    ? scripted("desk", [ASK_CLERK, "Done"], { tools: [clerk.asTool(nest)] })
    : clerk;
  if (kind !== "asap") guardAgent(root, gate);
  return {
    gate,
    log,
    paid,
    root,
    model: clerk.model,
    start: (input = "Go") => play(root, stream, { context, input }),
    approve: (result) => gate.approvals.approve(approvalsOf(result)[0], { approver }),
    pending: async () => (await gate.approvals.list({ status: "pending" })).map(({ id }) => id),
    async resume(saved, more = {}) {
      const result = await resumeRun(root, String(saved), { gate, context, stream, ...more });
      await result.completed;
      return result;
    },
  };
}

describe.each(MODES)("$mode", ({ stream }) => {
  describe.each(NESTS)("nested: $nest", ({ nest }) => {
    test.each(Object.keys(KINDS))(
      "a call to a tool of kind %s waits, then runs once",
      async (kind) => {
        const { start, resume, approve, pending, paid, model } = await bank(stream, { kind, nest });
        const first = await start();
        expect(first.interruptions).toMatchObject([{ name: "transfer" }]);
        const second = await resume(first.state);
        expect(approvalsOf(first)).toHaveLength(1);
        expect(approvalsOf(second)).toEqual(approvalsOf(first));
        expect([paid, model.requests.length]).toEqual([[], 1]);

        await approve(second);
        const saved = second.state.toString();
        // Without guardAgent, an asTool turns a loser's error into text.
        const rivals = nest && kind === "asap" ? [] : [saved, saved];
        const results = await Promise.allSettled([saved, ...rivals].map((each) => resume(each)));
        const ends = results.map(
          ({ value, reason }) => value?.finalOutput ?? findToolwardenError(reason)?.code ?? reason,
        );
        expect(ends.sort()).toEqual(["Done", ...rivals.map(() => "RUN_ALREADY_RESUMED")]);
        expect(await codeOf(resume(first.state))).toBe("RUN_ALREADY_RESUMED");
        expect([paid, await pending()]).toEqual([[5000], []]);
      },
    );

    test.each([
      [
        'rejected it, and wrote "No invoice"',
        (desk, id) => desk.reject(id, { approver, comment: "No invoice" }),
      ],
      ["withdrawn", (desk, id) => desk.withdraw(id, { principal: { id: context.user } })],
      ["expired", () => vi.setSystemTime(Date.now() + 3_600_001)],
    ])("the model is told: %s", async (told, end) => {
      const { gate, start, resume, pending, paid, model } = await bank(stream, { nest });
      const first = await start();
      await end(gate.approvals, approvalsOf(first)[0]);
      const result = await resume(first.state).finally(() => vi.useRealTimers());
      expect(result.finalOutput).toBe("Done");
      expect(model.toolResults).toEqual([expect.stringContaining(told)]);
      expect(paid).toEqual([]);
      expect((await pending()).filter((id) => id !== approvalsOf(first)[0])).toEqual([]);
    });

    test.each([false, true])(
      "a forced approve runs nothing (always: %s)",
      async (alwaysApprove) => {
        const { root, start, resume, paid } = await bank(stream, { nest });
        const first = await start();
        first.state.approve(first.interruptions[0], { alwaysApprove });
        const saved = first.state.toString();
        expect(approvalsOf(await resume(saved))).toEqual(approvalsOf(first));
        // An asTool that prefers its saved context never learns of the forced answer, and pauses again.
        const forced = start(await RunState.fromString(root, saved));
        if (nest?.resumeState) expect((await forced).interruptions).toHaveLength(1);
        else expect(await codeOf(forced)).toBe("APPROVAL_REQUIRED");
        expect(paid).toEqual([]);
      },
    );

    test("edited arguments need their own approval", async () => {
      const { gate, start, resume, approve, paid } = await bank(stream, { nest });
      const first = await start();
      await approve(first);
      const edited = await resume(first.state.toString().replace(/(amount\\*":)5000/g, "$19000"));
      expect(await gate.approvals.get(approvalsOf(edited)[0])).toMatchObject({
        status: "pending",
        args: { amount: 9000 },
      });
      expect(paid).toEqual([]);
    });

    test("a tool's own needsApproval is the host's to answer, and does not replace ours", async () => {
      const own = { needsApproval: true };
      const { start, resume, approve, paid } = await bank(stream, { nest: nest && own, own });
      let result = await start();
      if (nest) result = await resume(result.state, { answer: () => true });
      result = await resume(result.state, { answer: () => true });
      await approve(result);
      result.state.approve(result.interruptions[0]);
      result = await resume(result.state);
      expect(result.interruptions).toMatchObject([{ name: "transfer" }]);
      expect(paid).toEqual([]);
      expect((await resume(result.state, { answer: () => true })).finalOutput).toBe("Done");
      expect(paid).toEqual([5000]);
    });
  });

  test.each(NESTS)("the saved context is not believed (nested: $nest)", async ({ nest }) => {
    const { start, resume, approve, paid, log } = await bank(stream, { nest });
    const first = await start();
    await approve(first);
    const other = await resume(first.state, { context: { user: "teller-2" } });
    expect([paid, other.interruptions.length]).toEqual([[], 1]);
    await resume(first.state.toString().replaceAll("teller-1", "forged"));
    expect(paid).toEqual([5000]);
    expect(JSON.stringify(await log())).not.toContain("forged");
  });

  test("an asTool call is approved and charged once, unless its state is edited or replayed", async () => {
    const { gate, start, resume, approve, paid } = await bank(stream, {
      nest: { onStream: stream ? () => {} : undefined },
      ask: { ask: ["transfer", "clerk"] },
      limits: [{ id: "one", tools: "clerk", max: 1, window: "1h" }],
    });
    let result = await start();
    await approve(result);
    result = await resume(result.state);
    result = await resume(result.state);
    expect(result.interruptions).toMatchObject([{ name: "transfer" }]);
    const saved = result.state.toString();
    const edited = saved.replace('originalInput\\":\\"Pay', 'originalInput\\":\\"Other');
    expect(await codeOf(resume(edited))).toBe("TOOL_DENIED");

    await approve(result);
    expect((await resume(saved)).finalOutput).toBe("Done");
    const { toolwarden: _, ...replayed } = JSON.parse(saved);
    expect(await codeOf(resume(JSON.stringify(replayed)))).toBe("TOOL_DENIED");
    expect([paid, (await gate.approvals.list()).length]).toEqual([[5000], 2]);
  });
});

test("the SDK's own resume works too, and keeps the host's rejection", async () => {
  for (const isRejected of [false, true]) {
    const { root, start, approve, paid } = await bank(false);
    const first = await start();
    await approve(first);
    const state = await RunState.fromString(root, first.state.toString());
    if (isRejected) state.reject(state.getInterruptions()[0]);
    expect((await start(state)).finalOutput).toBe("Done");
    expect(paid).toEqual(isRejected ? [] : [5000]);
  }
});

test("twin calls share a request, and one of them runs", async () => {
  const { start, resume, approve, paid, model } = await bank(false, {
    kind: "asap",
    turns: [[PAY, PAY], "Done"],
  });
  const first = await start();
  await approve(first);
  await resume(first.state);
  expect(paid).toEqual([5000]);
  expect(model.toolResults.join()).toContain("made twice");
});

test.each([{ approvalWaitMs: 30_000 }, { kind: "wrap", own: { approvalWaitMs: 30_000 } }])(
  "the call blocks with %j",
  async (options) => {
    const { gate, start, pending, paid } = await bank(false, options);
    const running = start();
    const id = await vi.waitUntil(async () => (await pending())[0], 30_000);
    await gate.approvals.approve(id, { approver });
    expect([(await running).finalOutput, paid]).toEqual(["Done", [5000]]);
  },
);

test("a request masks the secrets of a wrap inside the tool", async () => {
  const schema = parameters.extend({ to: z.string().meta({ secret: true }) });
  const { start, log } = await bank(false, { kind: "wrap", own: { schema } });
  expect(approvalsOf(await start())).toHaveLength(1);
  expect(JSON.stringify(await log())).not.toContain("acct-7");
});

test.each(["function", "asap"])("broken JSON for a %s tool does not pause", async (kind) => {
  const { start } = await bank(false, { kind, turns: [{ ...PAY, args: "{" }, "Done"] });
  expect((await start()).finalOutput).toBe("Done");
});

test("a guard that asks by itself does not pause the run, and asks once", async () => {
  const [ask, execute] = [vi.fn(() => true), vi.fn(() => "paid")];
  const call = { ...PAY, args: { amount: 5, to: "acct-7" } };
  const agent = scripted("clerk", [call, "Done"], { tools: [transferTool(execute)] });
  const result = await play(guardAgent(agent, durable([confirm(ask)]).gate), false);
  expect([result.finalOutput, ask.mock.calls.length, execute.mock.calls.length]).toEqual([
    "Done",
    1,
    1,
  ]);
});

test("a handoff cannot pause", async () => {
  const { root, start, pending } = await bank(false, {
    ask: { ask: "handoff:audit" },
    turns: [{ tool: "transfer_to_audit", args: {} }],
  });
  root.handoffs.push(scripted("audit", []));
  expect(await codeOf(start())).toBe("APPROVAL_REQUIRED");
  expect(await pending()).toHaveLength(1);
});

test("resumeRun says what is wrong with its input", async () => {
  const { gate, root, start, resume } = await bank(false);
  const { state } = await start();
  await expect(resumeRun(root, state, { gate })).rejects.toThrow("needs the option context");
  await expect(resumeRun(root, state, { context })).rejects.toThrow("option gate");
  await expect(resume("{")).rejects.toThrow("state.toString()");
  await expect(resume(state, { gate: durable().gate })).rejects.toThrow("not in the store");
});

test.each([
  [true, undefined],
  [true, {}],
  [false, undefined],
])(
  "a call that no longer needs its request runs once (approved: %s, nested: %j)",
  async (isApproved, nest) => {
    let isNight = true;
    const facts = { transfer: () => ({ isNight }) };
    const ask = { when: "facts.isNight" };
    const { start, resume, approve, paid, pending } = await bank(false, { nest, facts, ask });
    const first = await start();
    if (isApproved) await approve(first);
    isNight = false;
    const saved = first.state.toString();
    await Promise.allSettled([saved, saved].map((each) => resume(each)));
    expect([paid, await pending()]).toEqual([[5000], []]);
    expect(await codeOf(resume(saved))).toBe("RUN_ALREADY_RESUMED");
  },
);
