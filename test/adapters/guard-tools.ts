// What both `guardTools` adapters must do alike, beyond the suite that every adapter passes.
import { policy } from "toolwarden";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { durable, failureOf } from "../support/gate.ts";

export const approver = { id: "manager-1" };
export const amount = z.object({ amount: z.number() });
export const [SMALL, LARGE, HUGE] = [5, 5000, 50_000].map((n) => ({
  tool: "pay",
  args: { amount: n },
}));

const RULES = [
  { id: "all", allow: "*" },
  { id: "large", ask: "pay", when: "args.amount > 1000" },
  { id: "huge", deny: "pay", when: "args.amount > 10000" },
];

export function desk(document = {}, options = {}) {
  const identify = vi.fn(() => ({ principal: { id: "teller-1" }, session: "chat-1" }));
  const rules = policy({ version: 1, rules: RULES, ...document });
  const { gate, log } = durable([rules], { identify, ...options });
  const story = async () => (await log()).map((each) => each.status ?? each.effect ?? each.kind);
  const pending = async () =>
    (await gate.approvals.list({ status: "pending" })).map(({ id }) => id);
  return { gate, log, story, pending, identify };
}

/** A gate under which `send` goes only to what `find` has vouched for. */
export function vouching() {
  const trust = [{ from: "find", values: "result.email" }];
  const rules = [RULES[0], { id: "known", deny: "send", when: "!trusted(args.to)" }];
  const made = desk({ trust, rules });
  const send = made.gate.wrap(() => true, { tool: "send" });
  return { ...made, trusts: (to) => send({ to }).catch(() => false) };
}

/** `make` builds a tool, `guard` guards tools by name, and `call` has the framework run one. */
export function guardToolsSuite({ make, guard, call }) {
  function pay(execute = vi.fn(() => "paid"), schema = amount) {
    return { execute, pay: make("pay", schema, execute) };
  }

  describe("guardTools", () => {
    test("guards a copy, once however often it is asked, and leaves the original", async () => {
      const { gate, story } = desk();
      const { pay: original, execute } = pay();
      Object.freeze(Object.assign(original, { metadata: { team: "bank" } }));
      const tool = guard(guard({ pay: original }, gate), gate).pay;
      expect(await call(tool, SMALL.args)).toBe("paid");
      expect(await failureOf(call(tool, HUGE.args))).toMatchObject({ code: "TOOL_DENIED" });
      expect(execute).toHaveBeenCalledTimes(1);
      expect([tool.constructor, tool.metadata]).toEqual([original.constructor, { team: "bank" }]);
      expect(await call(original, HUGE.args)).toBe("paid");
      expect(await story()).toEqual(["allow", "ran", "deny"]);
    });

    test("one tool serves a gate for each tenant", async () => {
      const tools = { pay: pay().pay };
      const desks = [desk(), desk()];
      const [north, south] = desks.map(({ gate }) => guard(tools, gate).pay);
      await Promise.all([call(north, SMALL.args), failureOf(call(south, HUGE.args))]);
      const stories = await Promise.all(desks.map(({ story }) => story()));
      expect(stories).toEqual([["allow", "ran"], ["deny"]]);
    });

    test("under two gates both decide, once each, and a refusal spends no approval", async () => {
      const [inner, outer] = [desk(), desk()];
      const { pay: original, execute } = pay();
      const gates = [inner.gate, outer.gate, inner.gate];
      const tool = gates.reduce((tools, gate) => guard(tools, gate), { pay: original }).pay;
      for (const { gate } of [outer, inner]) {
        const { approval } = await failureOf(call(tool, LARGE.args));
        await gate.approvals.approve(approval.id, { approver });
      }
      await call(tool, LARGE.args);
      expect(execute).toHaveBeenCalledTimes(1);
      expect((await outer.story()).join()).toBe("ask,vote,allow,not-started,allow,ran");
      expect((await inner.story()).join()).toBe("ask,vote,allow,ran");
    });

    test("shares its decision with a wrap inside, and keeps that one's reference", async () => {
      const { gate, log } = desk();
      const reference = ({ id }) => id;
      const tool = guard(
        { pay: pay(gate.wrap(() => ({ id: "ledger-1" }), { tool: "pay", reference })).pay },
        gate,
      ).pay;
      await call(tool, SMALL.args);
      expect(await log()).toMatchObject([{ effect: "allow" }, { reference: "ledger-1" }]);
    });

    test("lets a wrap decide for itself when it is given another context", async () => {
      const { gate, story } = desk();
      const inner = gate.wrap(() => "paid", { tool: "pay" });
      const tool = guard(
        { pay: pay((args, given) => inner(args, { ...given, context: {} })).pay },
        gate,
      ).pay;
      await call(tool, SMALL.args);
      expect(await story()).toEqual(["allow", "allow", "ran", "ran"]);
    });

    test("judges what the schema made of the arguments, and masks its secrets", async () => {
      const { gate, log } = desk();
      const schema = z.object({
        amount: z.number().default(50_000),
        pin: z.string().transform(Number).meta({ secret: true }),
      });
      const { pay: original, execute } = pay(undefined, schema);
      const tool = guard({ pay: original }, gate).pay;
      expect(await failureOf(call(tool, { pin: "914273" }))).toMatchObject({ code: "TOOL_DENIED" });
      await call(tool, { amount: 5, pin: "914273" });
      expect(execute.mock.calls.map(([args]) => args)).toEqual([{ amount: 5, pin: 914273 }]);
      expect(JSON.stringify(await log())).not.toContain("914273");
    });

    test("refuses a schema that the policy does not fit", () => {
      const { pay: tool } = pay(undefined, z.object({ sum: z.number() }));
      expect(() => guard({ pay: tool }, desk().gate)).toThrow(/amount/);
    });

    test.each([
      [/second argument/, (tool) => guard({ pay: tool }, {})],
      [/no option "ungarded"/, (tool, gate) => guard({ pay: tool }, gate, { ungarded: [] })],
      [/list of tool names/, (tool, gate) => guard({ pay: tool }, gate, { unguarded: "pay" })],
    ])("refuses with %s", (message, act) => {
      expect(() => act(pay().pay, desk().gate)).toThrow(message);
    });

    test("guards a tool that it can, even if it is named as unguarded", async () => {
      const tool = guard({ pay: pay().pay }, desk().gate, { unguarded: ["pay"] }).pay;
      expect(await failureOf(call(tool, HUGE.args))).toMatchObject({ code: "TOOL_DENIED" });
    });

    describe.each(["bare", "in a wrap"])("a stream, %s", (kind) => {
      function find(body) {
        const made = vouching();
        const execute = kind === "bare" ? body : made.gate.wrap(body, { tool: "find" });
        const tool = guard({ find: make("find", amount, execute) }, made.gate).find;
        return { ...made, tool };
      }

      test("settles at its end, and vouches with its final value", async () => {
        const { tool, story, trusts } = find(async function* () {
          yield { email: "draft@example.com" };
          expect(await story()).toEqual(["allow"]);
          yield { email: "final@example.com" };
          return { email: "final@example.com" };
        });
        expect(await call(tool, SMALL.args)).toEqual({ email: "final@example.com" });
        expect(await story()).toEqual(["allow", "ran"]);
        expect(await trusts("final@example.com")).toBe(true);
        expect(await trusts("draft@example.com")).toBe(false);
      });

      test("fails if it throws", async () => {
        const { tool, story } = find(async function* () {
          yield 1;
          throw new Error("The line dropped");
        });
        await expect(call(tool, SMALL.args)).rejects.toThrow("The line dropped");
        expect(await story()).toEqual(["allow", "failed"]);
      });

      test("is closed by an abort", async () => {
        const stop = new AbortController();
        const seen = [];
        const { tool, story } = find(async function* () {
          try {
            yield stop.abort();
            seen.push("went on");
          } finally {
            seen.push("closed");
          }
        });
        await failureOf(call(tool, SMALL.args, stop.signal));
        expect(seen).toEqual(["closed"]);
        expect(await story()).toEqual(["allow", "failed"]);
      });
    });
  });
}
