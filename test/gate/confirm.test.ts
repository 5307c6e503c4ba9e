import { setTimeout as sleep } from "node:timers/promises";
import { confirm, guard } from "toolwarden";
import { expect, it, vi } from "vitest";

const fateOf = (promise) => promise.catch((error) => error.failure ?? error.code);
const tool = (gate, name = "pay") => gate.wrap(() => "ran", { tool: name });

it.each([
  [() => true, "ran"],
  [() => false, "TOOL_DENIED"],
  [() => "no", "TOOL_DENIED"],
  [() => {}, "TOOL_DENIED"],
  [() => Promise.reject(new Error("closed")), "guard"],
])("allows only on true: %s", async (question, fate) => {
  const pay = tool(guard([confirm(question)]));
  expect(await Promise.all([pay({}), pay({})].map(fateOf))).toEqual([fate, fate]);
});

it("asks about its own tools and calls, and never in a preview", async () => {
  const question = vi.fn(() => false);
  const gate = guard([confirm(question, { tools: "pay*", when: ({ args }) => args.large })]);
  expect(await tool(gate, "search")({ large: true })).toBe("ran");
  expect(await tool(gate)({ large: false })).toBe("ran");
  expect((await gate.preview({ tool: "pay", args: { large: true } })).effect).toBe("ask");
  expect(question).not.toHaveBeenCalled();
  expect(await fateOf(tool(gate, "Pay-Out")({}))).toBe("TOOL_DENIED");
});

it("asks one at a time, past the timeout, and skips a call that was aborted in the queue", async () => {
  const events = [];
  const stop = new AbortController();
  const question = async ({ args }) => {
    events.push(`ask ${args}`);
    await sleep(args === 1 ? 400 : 0);
    stop.abort();
    events.push(`answer ${args}`);
    return true;
  };
  const pay = tool(guard([confirm(question)], { timeoutMs: 200 }));
  const calls = [pay(1), pay(2, { signal: stop.signal }), pay(3)];
  expect(await Promise.all(calls.map(fateOf))).toEqual(["ran", "aborted", "ran"]);
  expect(events).toEqual(["ask 1", "answer 1", "ask 3", "answer 3"]);
});

it("refuses options that would ask about nothing", () => {
  for (const options of [{ tools: [] }, { tools: "" }, { tool: "pay" }, { when: false }])
    expect(() => confirm(() => true, options)).toThrow(TypeError);
});
