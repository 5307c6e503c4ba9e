// One policy and the same calls through every adapter: the same things run, with the same receipts.
import { findToolwardenError, type Gate, policy } from "toolwarden";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { durable } from "../support/gate.ts";

/** How a call ended, as the framework's host sees it. */
export type Ending =
  | { result: unknown }
  /** The `code` of our error. Throwing the error, wrapped or not, says the same. */
  | { code: string }
  /** It waits for this request. `resume` carries on from here, each time from the same state. */
  | { approval: string; resume(): Promise<Ending> };

export interface ToolUnderTest {
  gate: Gate;
  name: string;
  schema: z.ZodObject;
  execute(args): string;
}

export type Caller = (args, who: { user: string; signal: AbortSignal }) => Promise<Ending>;

export interface Driver {
  /** Finds the user in the context that the adapter gives `identify`. */
  userOf(context): string;
  /** Guards the tool in the framework. Clean up with `onTestFinished`. */
  start(tool: ToolUnderTest): Caller | Promise<Caller>;
  /** The framework refuses arguments that miss the schema before the gate sees them: no receipt. */
  validatesFirst?: boolean;
  /** The receipt of such a call is there, without the arguments. */
  dropsBadArguments?: boolean;
  /** The code that a used approval is refused with. Without it, a replay opens a new request. */
  replayCode?: string;
}

const schema = z.object({ amount: z.number(), to: z.string() });
const approver = { id: "manager-1", roles: ["manager"] };
const rules = [
  { id: "tellers", allow: "transfer", when: 'principal.id == "teller-1"' },
  { id: "blocked", deny: "transfer", when: 'args.to == "acct-blocked"' },
  { id: "large", ask: "transfer", when: "args.amount > 1000", approvers: { roles: ["manager"] } },
];
const SMALL = { amount: 5, to: "acct-1" };
const LARGE = { amount: 5000, to: "acct-1" };

/** A receipt without what differs from run to run, or names the framework's agent or session. */
function normalise({ kind, effect, tool, principal, verdicts, failure, approval, kept, ...rest }) {
  if (kind === "outcome") return { kind, status: rest.status };
  if (kind === "vote") return { kind, vote: rest.vote, approver: rest.approver };
  const said = verdicts.map((each) => [each.guard, each.effect, ...(each.rules ?? [])].join(" "));
  return { kind, effect, tool, principal, said, failure, args: kept.args, approval: !!approval };
}

function decision(effect, args, said, more = {}) {
  const call = { tool: "transfer", principal: "teller-1", args };
  return { kind: "decision", effect, ...call, said, approval: false, ...more };
}

const RAN = { kind: "outcome", status: "ran" };
const ASKS = ["policy ask large tellers"];
const ASKED = decision("ask", LARGE, ASKS, { approval: true });
const APPROVED = [
  ASKED,
  { kind: "vote", vote: "approve", approver: "manager-1" },
  decision("allow", LARGE, ASKS, { approval: true }),
  RAN,
];

const caught = (ending) =>
  ending.catch((thrown) => ({ code: findToolwardenError(thrown)?.code, thrown }));

export function adapterSuite(name: string, driver: Driver): void {
  async function bank(...guards) {
    const { gate, log, verify } = durable([policy({ version: 1, rules }), ...guards], {
      identify: (context) => ({ principal: { id: driver.userOf(context) } }),
    });
    const ran = [];
    const execute = (args) => `paid ${ran.push(args)}`;
    const call = await driver.start({ gate, name: "transfer", schema, execute });
    return {
      ran,
      call: (args, signal = new AbortController().signal) =>
        caught(call(args, { user: "teller-1", signal })),
      approve: ({ approval }) => gate.approvals.approve(approval, { approver }),
      async receipts() {
        const all = await log();
        if (all.length > 0) expect(await verify()).toMatchObject({ ok: true });
        return all.map(normalise);
      },
    };
  }

  describe(name, () => {
    test("an allowed call runs", async () => {
      const { call, ran, receipts } = await bank();
      expect(await call(SMALL)).toEqual({ result: "paid 1" });
      expect(ran).toEqual([SMALL]);
      expect(await receipts()).toEqual([decision("allow", SMALL, ["policy allow tellers"]), RAN]);
    });

    test("a denied call does not", async () => {
      const { call, ran, receipts } = await bank();
      const args = { amount: 5, to: "acct-blocked" };
      expect(await call(args)).toMatchObject({ code: "TOOL_DENIED" });
      expect(ran).toEqual([]);
      expect(await receipts()).toEqual([decision("deny", args, ["policy deny blocked"])]);
    });

    test("a guard that fails stops the call", async () => {
      const check = () => Promise.reject(new Error("The directory is down"));
      const { call, ran, receipts } = await bank({ name: "staff", check });
      expect(await call(SMALL)).toMatchObject({ code: "GUARD_FAILED" });
      expect(ran).toEqual([]);
      expect(await receipts()).toEqual([
        decision("error", SMALL, ["policy allow tellers", "staff error"], { failure: "guard" }),
      ]);
    });

    test("a call that asks waits, and runs once it is approved", async () => {
      const { call, approve, ran, receipts } = await bank();
      const paused = await call(LARGE);
      expect(ran).toEqual([]);
      expect(await receipts()).toEqual([ASKED]);
      await approve(paused);
      expect(await paused.resume()).toEqual({ result: "paid 1" });
      expect(ran).toEqual([LARGE]);
      expect(await receipts()).toEqual(APPROVED);
    });

    test("a replayed approval runs nothing", async () => {
      const { call, approve, ran, receipts } = await bank();
      const paused = await call(LARGE);
      await approve(paused);
      await paused.resume();
      const replay = await caught(paused.resume());
      expect(ran).toEqual([LARGE]);
      if (driver.replayCode) expect(replay).toMatchObject({ code: driver.replayCode });
      else expect([undefined, paused.approval]).not.toContain(replay.approval);
      expect(await receipts()).toEqual(driver.replayCode ? APPROVED : [...APPROVED, ASKED]);
    });

    test("arguments that miss the schema run nothing", async () => {
      const { call, ran, receipts } = await bank();
      const args = { amount: "5", to: "acct-1" };
      const { code } = await call(args);
      expect(ran).toEqual([]);
      expect([code, await receipts()]).toEqual(
        driver.validatesFirst
          ? [undefined, []]
          : [
              "GUARD_FAILED",
              [
                decision("error", driver.dropsBadArguments ? undefined : args, [], {
                  failure: "arguments",
                }),
              ],
            ],
      );
    });

    test("a call that is aborted while the gate decides does not run", async () => {
      const stop = new AbortController();
      const check = (_call, { preview }) => {
        if (preview) return { effect: "allow" };
        stop.abort();
        return new Promise(() => {});
      };
      const { call, ran, receipts } = await bank({ name: "slow", check });
      await call(SMALL, stop.signal);
      // The host may hear of the abort before the gate does.
      await expect
        .poll(receipts, { timeout: 8000 })
        .toEqual([
          decision("error", SMALL, ["policy allow tellers", "slow error"], { failure: "aborted" }),
        ]);
      expect(ran).toEqual([]);
    });
  });
}
