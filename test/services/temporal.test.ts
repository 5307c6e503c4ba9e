// Needs `temporal` on PATH or in TEMPORAL_CLI, and `npm ci --prefix test/temporal`.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { allow, deny, guard, policy } from "toolwarden";
import { sqliteStore } from "toolwarden/sqlite";
import { activityKey, findGateFailure, guardWorker, WAKE_SIGNAL } from "toolwarden/temporal";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { adapterSuite } from "../adapters/suite.ts";
import { altered, durable, failureOf, keys, open, scratch } from "../support/gate.ts";
import { ROOT, start } from "../support/process.ts";
import {
  approver,
  BLOCKED,
  bank,
  begin,
  eventually,
  LARGE,
  pendingAt,
  polled,
  rulesWith,
  SMALL,
  serve,
  shared,
  userOf,
} from "../temporal/bank.ts";
import { agentsPlugin, Context, here, Worker } from "../temporal/fixtures.ts";

vi.setConfig({ testTimeout: 180_000 });
const schema = z.object({ amount: z.number(), to: z.string() });
const refusal = async (promise) => findGateFailure(await failureOf(promise));
const times = (count, item) => Array(count).fill(item);

adapterSuite("Temporal", {
  userOf,
  async start({ gate, name, schema, execute }) {
    const { taskQueue } = await serve({
      activities: { [name]: async (args) => execute(args) },
      plugins: [guardWorker(gate, { tools: { [name]: { schema } }, guardAttempts: 1 })],
    });
    return async function call(args, who) {
      const handle = await begin(taskQueue, "call", [name, [args]], `${who.user}/${taskQueue}`);
      if (who.signal.aborted) await handle.cancel();
      who.signal.addEventListener("abort", () => handle.cancel());
      return handle.result().then(
        (result) => ({ result }),
        (error) => {
          const { code, approval } = findGateFailure(error) ?? {};
          return approval ? { approval: approval.id, resume: () => call(args, who) } : { code };
        },
      );
    };
  },
});

describe("activities", () => {
  test.each([false, true])("a denial has one attempt (local: %s)", async (local) => {
    const { run, log, ran } = await bank();
    const failure = await refusal(run("call", "transfer", [BLOCKED], { local }));
    const [receipt, ...more] = await log();
    expect(failure).toMatchObject({ code: "TOOL_DENIED", tool: "transfer", receipt: receipt.id });
    expect([ran, more, receipt.session]).toEqual([[], [], expect.stringMatching(/^teller-1\//)]);
  });

  test("every activity is guarded with all its arguments, unless it is exempt", async () => {
    const all = await bank();
    expect(await refusal(all.run("call", "lookUp", []))).toMatchObject({ code: "TOOL_DENIED" });
    await all.run("call", "split", ["acct-1", 5]);
    expect((await all.log())[1].kept.args).toEqual(["acct-1", 5]);
    const some = await bank({ guarding: { unguarded: ["lookUp"] } });
    expect([await some.run("call", "lookUp", []), await some.log()]).toEqual(["paid", []]);
  });

  const quoting = ({ args }) => Promise.reject(new Error(`No such account: ${args.to}`));
  test.each([
    ["a schema's refusal", { guarding: { tools: { transfer: { schema } } } }, ["arguments"]],
    ["a condition that cannot read them", {}, ["deny"]],
    [
      "a look-up that always throws",
      { gateOptions: { facts: { transfer: quoting } }, guarding: { guardAttempts: 3 } },
      times(3, "facts"),
    ],
  ])("bad arguments end, and stay out of the failure: %s", async (_, options, expected) => {
    const { start, story } = await bank(options);
    const handle = await start("call", "transfer", [{ amount: "tell-tale", to: "tell-tale" }]);
    const found = await refusal(handle.result());
    expect(await story()).toEqual(expected);
    const { failure } = (await handle.fetchHistory()).events.at(
      -1,
    ).workflowExecutionFailedEventAttributes;
    expect(JSON.stringify(failure)).toContain(found.code);
    expect(JSON.stringify([failure, found])).not.toContain("tell-tale");
  });

  test("a guard's own words are in the details, which a codec encrypts, and not the message", async () => {
    const { run } = await bank({ guards: [{ name: "own", check: () => deny("Closed today") }] });
    const error = await failureOf(run("call", "transfer", [SMALL]));
    expect(findGateFailure(error).reason).toBe("Closed today");
    expect(error.cause.cause.message).toMatch(/^The call to "transfer" was denied\. The failure's/);
  });

  test("a store outage is retried for as long as it lasts, and so is a wait", async () => {
    const real = sqliteStore(join(scratch(), "warden.db"));
    let [isDown, refused] = [true, 0];
    const flaky =
      (method) =>
      (...args) =>
        isDown ? Promise.reject(new Error(`Down ${refused++}`)) : real[method](...args);
    const { start, gate, pending, ran } = await bank({
      gateOptions: { store: altered(real, { transact: flaky("transact"), now: flaky("now") }) },
      guarding: { guardAttempts: 1 },
    });
    const outage = async () => {
      [isDown, refused] = [true, 0];
      await eventually(() => refused).toBeGreaterThan(2);
      isDown = false;
    };
    const handle = await start("pay", [LARGE], { pollEvery: "1s" });
    await outage();
    const [id] = await pending();
    await outage();
    await gate.approvals.approve(id, { approver });
    expect([await handle.result(), ran]).toEqual([["paid"], [LARGE]]);
  });

  test("attempts share a key and a charge, and another call has its own", async () => {
    const seen = [];
    const limits = [{ id: "daily", tools: "transfer", sum: "args.amount", max: 100, window: "1d" }];
    const { run, gate } = await bank({
      rules: { ...rulesWith(), limits },
      act(count) {
        seen.push(activityKey());
        if (count < 3) throw new Error("The bank is busy");
      },
    });
    await run("twice", SMALL);
    expect(seen.map((key) => seen.indexOf(key))).toEqual([0, 0, 0, 3]);
    expect(await gate.limits({ tool: "transfer" })).toMatchObject([{ used: 10 }]);
  });

  test.each([
    [true, ["ask", "vote", "allow", "failed", "allow", "ran"]],
    [false, ["ask", "vote", "allow", "failed", "ask", "vote", "allow", "ran"]],
  ])("a retry uses its approval again only if idempotent: %s", async (idempotent, expected) => {
    const { start, gate, pending, story } = await bank({
      guarding: { tools: { transfer: { idempotent } } },
      act: (count) => count === 1 && Promise.reject(new Error("The bank is busy")),
    });
    const handle = await start("pay", [LARGE], { pollEvery: "1s" });
    for (const _ of expected.filter((step) => step === "vote"))
      await gate.approvals.approve((await pending())[0], { approver });
    await handle.result();
    expect(await story()).toEqual(expected);
  });

  const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  test.each([
    ["a slow guard", { startToCloseTimeout: "3s" }, () => sleep(3500)],
    ["a blocked process", { startToCloseTimeout: "3s", local: true }, () => block(3500)],
    ["a missed heartbeat", { heartbeatTimeout: "3s" }, () => block(3500)],
  ])("an attempt that timed out starts nothing: %s", async (_, options, delay) => {
    const attempts = [];
    async function check({ context }) {
      if (context.info.attempt === 1) await delay();
      return allow();
    }
    const { run, stop, story } = await bank({
      guards: [{ name: "slow", check }],
      act: () => attempts.push(Context.current().info.attempt),
    });
    await run("call", "transfer", [SMALL], options);
    await stop();
    expect(attempts).toEqual([2]);
    expect((await story()).filter((step) => step === "ran")).toHaveLength(1);
  });

  test.each([
    ["cancel", "CANCELLED"],
    ["terminate", "TERMINATED"],
  ])("a %s that the worker has not heard of starts nothing", async (end, status) => {
    async function onDecision({ receipt }) {
      const handle = shared.server.client.workflow.getHandle(receipt.session);
      await handle[end]();
      const states = async () =>
        (await handle.describe()).raw.pendingActivities.map((a) => a.state);
      const STARTED = 2;
      if (end === "cancel") await eventually(states).not.toContain(STARTED);
    }
    const { start, ran, story } = await bank({ gateOptions: { onDecision } });
    const cancellationType = "WAIT_CANCELLATION_COMPLETED";
    const handle = await start("call", "transfer", [SMALL], { cancellationType });
    await failureOf(handle.result());
    await eventually(story).toEqual(["allow", "not-started"]);
    expect([ran, (await handle.describe()).status.name]).toEqual([[], status]);
  });

  test("an earlier attempt's progress survives one that dies without a heartbeat", async () => {
    const progress = [];
    const { run } = await bank({
      act(count) {
        const { info, heartbeat } = Context.current();
        progress.push(info.heartbeatDetails);
        if (count === 1) heartbeat("page 7");
        if (count < 3) throw new Error("The bank is busy");
      },
    });
    await run("call", "transfer", [SMALL]);
    expect(progress).toEqual([undefined, "page 7", "page 7"]);
  });

  test.each([
    [{ tool: {} }, 'no option "tool"'],
    [{ tools: { transfer: { shema: {} } } }, 'no option "shema"'],
    [{ unguarded: "lookUp" }, "a list of activity names"],
    [{ guardAttempts: 0 }, "1 or more"],
    [{ tools: { transfer: { schema: z.strictObject({ sum: z.number() }) } } }, "blocked"],
  ])("a mistake stops the worker from starting: %#", (options, message) => {
    expect(() => guardWorker(guard([policy(rulesWith())]), options)).toThrow(message);
  });
});

describe("the wait for an approval", () => {
  test("it adds no history and no receipts, and sees a vote by itself", async () => {
    const { start, gate, pending, story, ran } = await bank({
      gateOptions: { approvalWaitMs: 600_000 },
    });
    const handle = await start("pay", [LARGE], { pollEvery: "1s" });
    const [id] = await pending();
    await polled(handle, 1);
    const before = await handle.fetchHistory();
    await polled(handle, 5);
    expect((await handle.fetchHistory()).events).toHaveLength(before.events.length);
    await gate.approvals.approve(id, { approver });
    expect([await handle.result(), ran]).toEqual([["paid"], [LARGE]]);
    expect(await story()).toEqual(["ask", "vote", "allow", "ran"]);
  });

  test("a signal makes it look again, and approves nothing", async () => {
    const { start, gate, pending, story } = await bank();
    const handle = await start("pay", [LARGE]);
    const [id] = await pending();
    const looks = async () =>
      (await handle.fetchHistory()).events.filter(
        (event) => event.activityTaskScheduledEventAttributes?.activityType.name !== undefined,
      ).length - 1;
    await polled(handle, 1);
    await handle.signal(WAKE_SIGNAL, { id, status: "approved" });
    await eventually(looks).toBe(2);
    await polled(handle, 1);
    expect(await story()).toEqual(["ask"]);
    await gate.approvals.approve(id, { approver });
    await handle.signal(WAKE_SIGNAL).catch(() => {}); // It may have seen the vote already.
    expect(await handle.result()).toEqual(["paid"]);
  });

  const principal = { id: "teller-1" };
  test.each([
    ["rejected", "TOOL_DENIED", (gate, id) => gate.approvals.reject(id, { approver })],
    ["withdrawn", "APPROVAL_REQUIRED", (gate, id) => gate.approvals.withdraw(id, { principal })],
    ["erased", "APPROVAL_REQUIRED", (gate) => gate.erase({ principal: "teller-1" })],
    ["expired", "APPROVAL_REQUIRED", undefined],
  ])("it ends when the request is %s", async (status, code, end) => {
    const { start, gate, pending, ran } = await bank({ rules: rulesWith(end ? "1h" : "2s") });
    const handle = await start("pay", [LARGE], { pollEvery: "1s" });
    await end?.(gate, (await pending())[0]);
    const reason = expect.stringContaining(status);
    expect(await refusal(handle.result())).toMatchObject({ code, reason });
    expect([ran, (await gate.approvals.list()).length]).toEqual([[], 1]);
  });

  test("it ends when the workflow is cancelled", async () => {
    const handle = await (await bank()).start("pay", [LARGE]);
    await polled(handle, 1);
    await handle.cancel();
    await failureOf(handle.result());
    expect((await handle.describe()).status.name).toBe("CANCELLED");
  });

  test("two equal calls need an approval each", async () => {
    const { start, gate, pending, ran, story } = await bank();
    const handle = await start("pay", [LARGE, LARGE], { pollEvery: "1s" });
    await eventually(story).toEqual(["ask", "ask"]);
    await gate.approvals.approve((await pending())[0], { approver });
    const [second] = await pending();
    await eventually(() => ran).toEqual([LARGE]);
    await gate.approvals.approve(second, { approver });
    expect([await handle.result(), ran]).toEqual([times(2, "paid"), times(2, LARGE)]);
  });

  test("it outlives a killed worker, and pays once", async () => {
    const [folder, taskQueue] = [scratch(), randomUUID()];
    writeFileSync(join(folder, "policy.json"), JSON.stringify(rulesWith()));
    writeFileSync(join(folder, "bundle.js"), shared.now.code);
    const { gate, log, verify } = durable([open], {}, join(folder, "warden.db"));
    function startWorker() {
      const args = [shared.server.address, taskQueue, folder];
      const { child, done } = start("test/temporal/worker.ts", args, {
        env: { TOOLWARDEN_KEY: keys.privateKey },
      });
      const kill = () => child.kill("SIGKILL") && done;
      onTestFinished(kill);
      return { pid: child.pid, kill };
    }
    const first = startWorker();
    const handle = await begin(taskQueue, "pay", [[LARGE]]);
    const [id] = await pendingAt(gate);
    await polled(handle, 1);
    await first.kill();
    await gate.approvals.approve(id, { approver });
    const second = startWorker();
    expect(await handle.result()).toEqual(["paid"]);
    expect(readFileSync(join(folder, "ledger"), "utf8")).toBe(`${second.pid}\n`);
    const kinds = async () => (await log()).map(({ effect, kind }) => effect ?? kind);
    await eventually(kinds).toEqual(["ask", "vote", "allow", "outcome"]);
    expect(await verify()).toMatchObject({ ok: true });
  });
});

const handTo = (name) => ({ tool: `transfer_to_${name}`, args: {} });
const speakers = (model) => model.requests.map(({ systemInstructions }) => systemInstructions);

describe("with @temporalio/openai-agents", () => {
  test.each(["transfer", "wire"])(
    "%s waits for its approval, and alone has receipts",
    async (tool) => {
      const { start, gate, pending, log, ran } = await bank({
        script: [{ tool, args: LARGE }, "Done"],
      });
      const handle = await start("assistant");
      await gate.approvals.approve((await pending())[0], { approver });
      expect([await handle.result(), ran]).toEqual(["Done", [LARGE]]);
      expect((await log()).map((receipt) => receipt.tool)).toEqual([...times(3, tool), undefined]);
    },
  );

  test.each([
    ["transfer", BLOCKED, { code: "TOOL_DENIED" }],
    ["wire", BLOCKED, { code: "TOOL_DENIED" }],
    ["wire", { amount: "5" }, { code: "GUARD_FAILED", failure: "arguments" }],
  ])("a refusal of %s reaches the client: %#", async (tool, args, expected) => {
    const { run, ran, log } = await bank({
      script: [{ tool, args }],
      guarding: { tools: { wire: { schema } } },
    });
    expect(await refusal(run("assistant"))).toMatchObject({ ...expected, tool });
    expect([ran, (await log()).length]).toEqual([[], 1]);
  });

  test("a stateful MCP server, whose calls nothing could guard, does not start", async () => {
    const { run, ran } = await bank({ rules: { version: 1, rules: [{ id: "all", allow: "*" }] } });
    await failureOf(run("stateful"));
    expect(ran).toEqual([]);
    const exempt = await bank({ guarding: { unguarded: ["vault-stateful-server-session"] } });
    await exempt.run("stateful");
    expect(exempt.ran).toEqual([{}]);
  });

  test("an allowed handoff is recorded, and its agent runs", async () => {
    const { run, log, model } = await bank({ script: [handTo("Billing"), "Done"] });
    expect([await run("triage"), speakers(model)]).toEqual(["Billing", ["Triage", "Billing"]]);
    expect((await log())[0]).toMatchObject({ tool: "handoff:Billing", agent: "Triage" });
  });

  test.each([
    ["is denied", "Admin", {}, "TOOL_DENIED"],
    ["returns another agent than it declares", "Billing", { swaps: true }, "GUARD_FAILED"],
  ])("a handoff that %s runs no agent", async (_, to, options, code) => {
    const { run, model } = await bank({ script: [handTo(to), "Done"] });
    expect(await refusal(run("triage", options))).toMatchObject({ code, tool: `handoff:${to}` });
    expect(speakers(model)).toEqual(["Triage"]);
  });

  test("a guarded handoff cannot be cloned to another agent", async () => {
    const { run } = await bank({ script: [handTo("Billing"), "Done"] });
    expect(await refusal(run("triage", { clones: true }))).toMatchObject({ failure: "changed" });
  });
});

describe("histories from before", () => {
  const replay = (workflowBundle, history) =>
    Worker.runReplayHistory({ workflowBundle, plugins: [agentsPlugin()] }, history);

  test.each([
    ["an activity", "pay", [[LARGE]], [], false],
    ["an ask with no helper to wait", "pay", [[LARGE]], [], {}],
    [
      "tools",
      "assistant",
      [],
      [["transfer", "wire"].map((tool) => ({ tool, args: LARGE })), "Done"],
      false,
    ],
    ["a handoff", "triage", [], [handTo("Admin"), "Done"], false],
    ["a handoff that swaps", "triage", [{ swaps: true }], [handTo("Billing"), "Done"], false],
  ])("still replay: %s", async (_, type, args, script, guarding) => {
    const { start } = await bank({ script, guarding, worker: { workflowBundle: shared.before } });
    const handle = await start(type, ...args);
    const ending = await handle.result().then(
      () => "completed",
      (error) => findGateFailure(error)?.code,
    );
    expect(ending).toBe(guarding ? "APPROVAL_REQUIRED" : "completed");
    await replay(shared.now, await handle.fetchHistory());
  });

  test("a run that began unguarded has its next handoff decided", async () => {
    const script = [handTo("Admin"), "Done"];
    const worker = { taskQueue: randomUUID(), maxCachedWorkflows: 0 };
    const old = await bank({
      script,
      guarding: false,
      worker: { ...worker, workflowBundle: shared.before },
    });
    const handle = await old.start("triage", { again: true });
    await eventually(() => speakers(old.model)).toEqual(["Triage", "Admin"]);
    await old.stop();
    const { model } = await bank({ script, worker });
    await handle.signal("next");
    expect(await refusal(handle.result())).toMatchObject({ code: "TOOL_DENIED" });
    expect(speakers(model)).toEqual(["Triage"]);
    const history = await handle.fetchHistory();
    await replay(shared.now, history);
    await expect(replay(shared.before, history)).rejects.toThrow(/determinism/i);
  });
});

test("the example runs on the built package", async () => {
  const cwd = scratch();
  for (const file of ["main.js", "workflows.js", "policy.yaml", "package.json"])
    cpSync(join(ROOT, "examples/temporal", file), join(cwd, file));
  symlinkSync(here("node_modules"), join(cwd, "node_modules"));
  const env = { TEMPORAL_ADDRESS: shared.server.address };
  const { stdout } = await promisify(execFile)(process.execPath, ["main.js"], { cwd, env });
  expect(stdout).toMatch(/^Paid 50\n.*pending\n.*approved\nPaid 5000\nTOOL_DENIED: /);
});
