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
    test("guards the caller's own tool, once however often it is asked", async () => {
      const { gate, story } = desk();
      const { pay: tool, execute } = pay();
      guard({ pay: tool }, gate);
      guard({ pay: tool }, gate);
      expect(await call(tool, SMALL.args)).toBe("paid");
      expect(await failureOf(call(tool, HUGE.args))).toMatchObject({ code: "TOOL_DENIED" });
      expect(execute).toHaveBeenCalledTimes(1);
      expect(await story()).toEqual(["allow", "ran", "deny"]);
    });

    test("shares its decision with a wrap inside, and keeps that one's reference", async () => {
      const { gate, log } = desk();
      const reference = ({ id }) => id;
      const { pay: tool } = pay(gate.wrap(() => ({ id: "ledger-1" }), { tool: "pay", reference }));
      guard({ pay: tool }, gate);
      await call(tool, SMALL.args);
      expect(await log()).toMatchObject([{ effect: "allow" }, { reference: "ledger-1" }]);
    });

    test("lets a wrap decide for itself when it is given another context", async () => {
      const { gate, story } = desk();
      const inner = gate.wrap(() => "paid", { tool: "pay" });
      const { pay: tool } = pay((args, given) => inner(args, { ...given, context: {} }));
      guard({ pay: tool }, gate);
      await call(tool, SMALL.args);
      expect(await story()).toEqual(["allow", "allow", "ran", "ran"]);
    });

    test("judges what the schema made of the arguments, and masks its secrets", async () => {
      const { gate, log } = desk();
      const schema = z.object({
        amount: z.number().default(50_000),
        pin: z.string().transform(Number).meta({ secret: true }),
      });
      const { pay: tool, execute } = pay(undefined, schema);
      guard({ pay: tool }, gate);
      expect(await failureOf(call(tool, { pin: "914273" }))).toMatchObject({ code: "TOOL_DENIED" });
      await call(tool, { amount: 5, pin: "914273" });
      expect(execute.mock.calls.map(([args]) => args)).toEqual([{ amount: 5, pin: 914273 }]);
      expect(JSON.stringify(await log())).not.toContain("914273");
    });

    test("refuses a schema that the policy does not fit, and then changes no tool", async () => {
      const { gate, story } = desk();
      const look = make("look", amount, () => "seen");
      const { pay: tool } = pay(undefined, z.object({ sum: z.number() }));
      expect(() => guard({ look, pay: tool }, gate)).toThrow(/amount/);
      expect(await call(look, SMALL.args)).toBe("seen");
      expect(await story()).toEqual([]);
    });

    test.each([
      [
        /another gate/,
        (tool, gate) => [guard({ pay: tool }, desk().gate), guard({ pay: tool }, gate)],
      ],
      [/frozen/, (tool, gate) => guard({ pay: Object.freeze(tool) }, gate)],
      [/second argument/, (tool) => guard({ pay: tool }, {})],
      [/no option "ungarded"/, (tool, gate) => guard({ pay: tool }, gate, { ungarded: [] })],
      [/list of tool names/, (tool, gate) => guard({ pay: tool }, gate, { unguarded: "pay" })],
    ])("refuses with %s", (message, act) => {
      expect(() => act(pay().pay, desk().gate)).toThrow(message);
    });

    test("guards a tool that it can, even if it is named as unguarded", async () => {
      const { pay: tool } = pay();
      guard({ pay: tool }, desk().gate, { unguarded: ["pay"] });
      expect(await failureOf(call(tool, HUGE.args))).toMatchObject({ code: "TOOL_DENIED" });
    });

    describe.each(["bare", "in a wrap"])("a stream, %s", (kind) => {
      function find(body) {
        const made = vouching();
        const execute = kind === "bare" ? body : made.gate.wrap(body, { tool: "find" });
        const tool = make("find", amount, execute);
        guard({ find: tool }, made.gate);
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
