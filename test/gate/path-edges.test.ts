import { allow, ask, deny, guard } from "toolwarden";
import { describe, expect, it, vi } from "vitest";
import { altered, durable, failureOf, open, readLog, signer } from "../support/gate.ts";
import { bank, fate, manager, teller } from "./approvals-fixtures.ts";

const SESSION = { session: "s1" };
const charges = (amount = 1) => [{ id: "total", max: 1, window: "1h", amount }];
const saying = (verdict, name = "g") => ({ name, check: () => verdict });
const remembering = (name, ...labels) => saying({ ...allow(), remember: { labels } }, name);
const fault = () => {
  throw new Error("Away");
};

describe("the tool does not start", () => {
  const aborted = AbortSignal.abort();
  const live = new AbortController().signal;

  it.each([
    ["a guard's start throws", "guard", { ...open, start: fault }, {}],
    ["the signal option gives no signal", "identify", open, { signal: () => ({}) }],
    ["only the host's signal is aborted", "aborted", open, { signal: () => aborted }, live],
    ["only the caller's signal is aborted", "aborted", open, { signal: () => live }, aborted],
  ])("when %s", async (_, failure, only, options, signal = undefined) => {
    const execute = vi.fn();
    const call = guard([only], options).wrap(execute, { tool: "t" })({}, { signal });
    expect((await failureOf(call)).failure).toBe(failure);
    expect(execute).not.toHaveBeenCalled();
  });

  it("when a gate with no store is closed", async () => {
    const gate = guard([open]);
    await gate.close();
    expect((await failureOf(gate.wrap(() => {}, { tool: "t" })({}))).message).toMatch(/closed/);
  });

  it("when its schema is replaced while the guards decide", async () => {
    const reloading = {
      name: "g",
      revision: "object",
      bind: () => ({ schema: { type: reloading.revision } }),
      check: () => Object.assign(reloading, { revision: "string" }) && allow(),
    };
    const call = guard([reloading]).wrap(() => {}, { tool: "t" })({});
    expect((await failureOf(call)).failure).toBe("changed");
  });
});

describe("a guard whose session changes before the commit", () => {
  /** Calls `pay`, and lets another call into the session after the guard's first look. */
  async function overtaken(first, second) {
    let looks = 0;
    const check = async ({ tool }, view) => {
      if (tool === "other") return { ...allow(), remember: {} };
      (await view.session()).count("other");
      if (looks++ > 0) return second();
      await b.gate.wrap(() => {}, { tool: "other" })({}, SESSION);
      return first();
    };
    const b = bank({ guards: [open, { name: "reader", check }] });
    const effect = await fate(b.pay({}, SESSION));
    return { effect, receipt: (await b.log()).find(({ tool }) => tool === "pay") };
  }

  it.each([
    ["asks", allow, ask, "ask"],
    ["allows", ask, allow, "ran"],
    ["charges too much", allow, () => ({ ...allow(), charges: charges(2) }), "deny"],
  ])("has only its second answer counted when that %s", async (_, first, second, expected) => {
    const { effect, receipt } = await overtaken(first, second);
    expect(effect).toBe(expected);
    expect(receipt.verdicts.filter(({ guard }) => guard !== "limits")).toMatchObject([
      { guard: "open", effect: "allow" },
      { guard: "reader", effect: second().effect },
    ]);
  });

  it("stops the call if it then fails", async () => {
    await expect(overtaken(allow, fault)).rejects.toMatchObject({ failure: "guard" });
  });
});

describe("an approval", () => {
  const asking = (terms) => [saying({ effect: "ask", terms })];

  it("is not enough for a guard that asks for more once it is ready", async () => {
    const check = (_, view) => ask({ quorum: view.approved ? 2 : 1 });
    const b = bank({ guards: [{ name: "g", check }] });
    await b.grant();
    expect(await fate(b.pay({}))).toBe("ask");
  });

  it("holds for its terms in any order, and for no others", async () => {
    const terms = [{ rule: "a" }, { rule: "b" }];
    const b = bank({ guards: asking(terms) });
    await b.grant();
    const under = (other) => fate(bank({ beside: b, guards: asking(other) }).pay({}));
    expect(await under([terms[0], { rule: "b", quorum: 2 }])).toBe("ask");
    expect(await under(terms.toReversed())).toBe("ran");
  });

  it("is asked for when a verdict names no terms", async () => {
    const b = bank({ guards: asking([]) });
    await b.grant();
    expect(await fate(b.pay({}))).toBe("ran");
  });

  it("is not spent by a prepare that the vote overtakes", async () => {
    let before: (() => Promise<unknown>) | undefined;
    const alter = (store) =>
      altered(store, {
        transact: async (...args) => {
          await before?.();
          return store.transact(...args);
        },
      });
    const b = bank({ asks: [{}], alter });
    const other = bank({ asks: [{}], beside: b });
    before = () => other.grant();
    await b.gate.bind({ tool: "pay" }).prepare({}, { principal: teller });
    before = undefined;
    expect(await fate(b.pay({}))).toBe("ran");
  });
});

describe("a verdict", () => {
  it("cannot be changed once it is given", async () => {
    const [charging, asking] = [{ ...allow(), charges: charges(2) }, ask({ quorum: 2 })];
    const meddler = (change) => ({ name: "later", check: () => change() && allow() });
    const cheaper = meddler(() => Object.assign(charging.charges[0], { amount: 0 }));
    expect(await fate(bank({ guards: [saying(charging), cheaper] }).pay({}))).toBe("deny");

    const easier = meddler(() => Object.assign(asking.terms[0], { quorum: 1 }));
    const b = bank({ guards: [saying(asking), easier] });
    expect((await b.approve(await b.request(), manager())).status).toBe("pending");
  });

  it("is charged when it also has the call remembered", async () => {
    const b = bank({ guards: [saying({ ...allow(), charges: charges(2), remember: {} })] });
    expect(await fate(b.pay({}, SESSION))).toBe("deny");
  });

  it("adds its labels to the session of its guard's name alone, which counts the call once", async () => {
    const seen = {};
    const reader = (name) => ({
      name,
      async check(_, view) {
        const session = await view.session();
        seen[name] = [session.count("pay"), ...["a", "b", "c"].filter((each) => session.has(each))];
        return allow();
      },
    });
    const writers = [remembering("one", "a"), remembering("two", "b"), remembering("one", "c")];
    const b = bank({ guards: [...writers, reader("one"), reader("two")] });
    await b.pay({}, SESSION);
    await b.pay({}, SESSION);
    expect(seen).toEqual({ one: [1, "a", "c"], two: [1, "b"] });
  });

  it("is refused if its session has no room for its labels", async () => {
    const labels = Array.from({ length: 1001 }, (_, n) => `label-${n}`);
    const check = ({ args }) => ({ ...allow(), remember: { labels: labels.slice(...args) } });
    const b = bank({ guards: [{ name: "g", check }] });
    const fates = [];
    for (const part of [[0, 500], [500, 1000], [1000]])
      fates.push(await fate(b.pay(part, SESSION)));
    expect(fates).toEqual(["ran", "ran", "deny"]);
  });

  it("leaves no token that it quotes in the log", async () => {
    const check = async (_, view) => ask({ reason: `Saw ${(await view.token()).value}` });
    const { gate, log } = bank({ guards: [{ name: "g", check }] });
    const credential = { scope: "https://example.com", issue: () => "hunter2" };
    await failureOf(gate.bind({ tool: "pay" }).admit({}, { credential }));
    const [{ kept }] = await log();
    expect(kept).toMatchObject({ reason: "Saw [token]", terms: [{ reason: "Saw [token]" }] });
  });
});

describe("an outcome", () => {
  const guards = [saying({ ...allow(), charges: charges() })];

  it("counts once, so that a call that ran gets nothing back", async () => {
    const b = bank({ guards });
    const { settle } = await b.gate.bind({ tool: "pay" }).admit({}, {});
    settle({ status: "ran" });
    settle({ status: "not-started" });
    expect(await b.log()).toMatchObject([{ effect: "allow" }, { status: "ran" }]);
    expect(await fate(b.pay({}))).toBe("deny");
  });

  it("that gives a charge back leaves no free retry under its key", async () => {
    const b = bank({ guards });
    const admit = (key) => b.gate.bind({ tool: "pay" }).admit({}, { key });
    (await admit("one")).settle({ status: "not-started" });
    await b.gate.flush();
    (await admit("two")).settle({ status: "ran" });
    expect(await fate(admit("one").then(({ settle }) => settle({ status: "ran" })))).toBe("deny");
  });

  it("is written for a call that its session remembers", async () => {
    const b = bank({ guards: [remembering("g")] });
    await b.pay({}, SESSION);
    expect(await b.log()).toMatchObject([{ effect: "allow" }, { status: "ran" }]);
  });

  it("is not written for a denial whose report fails", async () => {
    const { gate, log } = durable([saying(deny("No"))], { onDecision: fault });
    await failureOf(gate.wrap(() => {}, { tool: "t" })({}));
    expect(await log()).toMatchObject([{ effect: "deny" }]);
  });
});

it("reports a commit of unknown fate under an id that the log does not have", async () => {
  const onDecision = vi.fn();
  const alter = (store) =>
    altered(store, { transact: (...args) => store.transact(...args).then(fault) });
  const b = bank({ alter, onDecision });
  await b.refused();
  const [{ receipt }] = onDecision.mock.calls[0];
  const [logged] = await bank({ beside: b }).log();
  expect([receipt.effect, logged.effect]).toEqual(["error", "allow"]);
  expect(receipt.id).toMatch(/^[0-9a-f-]{36}$/);
  expect(receipt.id).not.toBe(logged.id);
});

it("writes an outcome by itself, after a commit that failed at its signature", async () => {
  const sign = vi.fn(signer.sign).mockImplementationOnce(signer.sign).mockImplementationOnce(fault);
  const { gate, store } = durable([open], { signer: { ...signer, sign } });
  await gate.wrap(() => {}, { tool: "t" })({});
  await vi.waitFor(async () => expect(await readLog(store)).toHaveLength(2), 10_000);
  expect(sign).toHaveBeenCalledTimes(3);
});
