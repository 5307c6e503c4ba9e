import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { allow, createSigner, generateKeyPair, guard } from "toolwarden";
import { sqliteStore } from "toolwarden/sqlite";
import { describe, expect, it, vi } from "vitest";
import { altered, durable, failureOf, never, open, scratch, signer } from "../support/gate.ts";

const cause = new Error("quotes hunter2");
const FAULTS = {
  throws: () => {
    throw cause;
  },
  rejects: () => Promise.reject(cause),
  hangs: never,
};
const newStore = () => sqliteStore(join(scratch(), "warden.db"));
const PARTS = {
  guard: (fault) => [[{ name: "g", check: fault }]],
  identify: (fault) => [[open], { identify: fault }],
  facts: (fault) => [[open], { facts: { pay: fault } }],
  report: (fault) => [[open], { onDecision: fault }],
  signer: (fault) => [[open], { signer: { publicKey: signer.publicKey, sign: fault } }],
  store: (fault) => [[open], { store: altered(newStore(), { transact: fault }) }],
};
const NONSENSE = {
  guard: [
    undefined,
    true,
    "allow",
    {},
    { effect: "ALLOW" },
    { effect: "allow", rules: "r" },
    allow,
  ],
  identify: [
    undefined,
    "u1",
    [],
    { principal: "u1" },
    { principal: {} },
    { principal: { id: "u", roles: "admin" } },
    { tenant: null },
  ],
  facts: [new Map(), { amount: Number.NaN }, () => {}],
  signer: [
    undefined,
    "signature",
    new Uint8Array(64),
    createSigner(generateKeyPair("other").privateKey).sign(Buffer.of()),
  ],
  store: [undefined, Promise.resolve(true)],
};

async function refusal(part, fault, timeoutMs) {
  const [guards, options] = PARTS[part](fault);
  const execute = vi.fn();
  const error = await failureOf(
    durable(guards, { ...options, timeoutMs }).gate.wrap(execute, { tool: "pay" })({}),
  );
  expect(execute).not.toHaveBeenCalled();
  expect(error).toMatchObject({ name: "GuardError", code: "GUARD_FAILED" });
  expect(error.message).not.toContain("hunter2");
  return error;
}

describe.each(Object.keys(PARTS))("the tool never runs when the %s part", (part) => {
  it.each(["throws", "rejects"])("%s", async (fault) => {
    expect(await refusal(part, FAULTS[fault])).toMatchObject({ failure: part, cause });
  });

  it("hangs", async () => {
    expect(["timeout", part]).toContain((await refusal(part, never, 100)).failure);
  });

  for (const [i, answer] of (NONSENSE[part] ?? []).entries()) {
    it(`answers nonsense (${i})`, async () => {
      expect((await refusal(part, () => answer)).failure).toBe(part);
    });
  }
});

it("records and reports a guard's failure, naming the guard", async () => {
  const onDecision = vi.fn();
  const { gate, log } = durable([{ name: "slow", check: never }], { onDecision, timeoutMs: 200 });
  await failureOf(gate.wrap(() => {}, { tool: "t" })({}));
  const receipt = {
    effect: "error",
    failure: "timeout",
    verdicts: [{ guard: "slow", effect: "error" }],
  };
  expect(await log()).toMatchObject([receipt]);
  expect(onDecision.mock.calls).toMatchObject([[{ effect: "error", receipt }]]);
});

it("records that the tool did not start when onDecision fails", async () => {
  const { gate, log } = durable([open], { onDecision: FAULTS.throws });
  await failureOf(gate.wrap(() => {}, { tool: "t" })({}));
  expect(await log()).toMatchObject([{ effect: "allow" }, { status: "not-started" }]);
});

it("does not run after a synchronous guard overstays the timeout", async () => {
  const check = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30) && allow();
  const wrapped = guard([{ name: "busy", check }], { timeoutMs: 10 }).wrap(() => {}, { tool: "t" });
  expect((await failureOf(wrapped({}))).failure).toBe("timeout");
});

describe("abort", () => {
  it.each(["before", "guard", "report", "host"])("stops the call (%s)", async (when) => {
    const controller = new AbortController();
    const abortAt = (moment) => moment === when && controller.abort("stop");
    abortAt("before");
    const check = () => {
      abortAt("guard");
      abortAt("host");
      return when === "guard" ? never() : allow();
    };
    const signal = when === "host" ? () => controller.signal : undefined;
    const execute = vi.fn();
    const { gate } = durable([{ name: "g", check }], {
      signal,
      onDecision: () => abortAt("report"),
    });
    const details = signal ? {} : { signal: controller.signal };
    const error = await failureOf(gate.wrap(execute, { tool: "t" })({}, {}, details));
    expect(error).toMatchObject({ failure: "aborted", cause: "stop" });
    expect(execute).not.toHaveBeenCalled();
  });
});

describe("input that changes while the gate decides", () => {
  it.each([
    (input) => Object.assign(input, { amount: 9999 }),
    (input) => Object.assign(input, { extra: 1 }),
    (input) => input.to.push("b"),
    (input) => input.at.setTime(1),
    (input) => Object.setPrototypeOf(input, { admin: true }),
  ])("stops the call (%#)", async (change) => {
    const input = { amount: 5, to: ["a"], at: new Date(0) };
    const execute = vi.fn();
    const { gate, log } = durable();
    const call = gate.wrap(execute, { tool: "t" })(input);
    change(input);
    expect((await failureOf(call)).failure).toBe("changed");
    expect(execute).not.toHaveBeenCalled();
    expect(await log()).toMatchObject([
      { kept: { args: { amount: 5, to: ["a"] } } },
      { status: "not-started" },
    ]);
  });

  it("cannot be changed by one guard for the next", async () => {
    const check = (call) => Object.assign(call.args, { amount: 1 }) && allow();
    const wrapped = guard([{ name: "meddler", check }]).wrap(() => {}, { tool: "t" });
    expect((await failureOf(wrapped({ amount: 9 }))).failure).toBe("guard");
  });
});

describe("shared commits", () => {
  it("serve calls that arrive together, and one bad call fails alone", async () => {
    const sign = vi.fn(signer.sign);
    const check = ({ args }) => (args.n === 3 ? FAULTS.throws() : allow());
    const { gate, verify } = durable([{ name: "g", check }], { signer: { ...signer, sign } });
    const wrapped = gate.wrap(({ n }) => n, { tool: "t" });
    const inputs = [{ n: 0 }, { n: new Map() }, { n: "\ud800" }, { n: 3 }, { n: 4 }];
    const results = await Promise.allSettled(inputs.map((input) => wrapped(input)));
    expect(results.map(({ value, reason }) => value ?? reason.failure)).toEqual([
      0,
      "arguments",
      "arguments",
      "guard",
      4,
    ]);
    expect(sign).toHaveBeenCalledTimes(1);
    expect(await verify()).toMatchObject({ ok: true, size: 7 });
  });

  it("mark a call that landed too late as not started", async () => {
    const real = newStore();
    const controller = new AbortController();
    const transact = (...args) => real.transact(...args).then(() => sleep(5, controller.abort()));
    const { gate, log } = durable([open], { store: altered(real, { transact }) });
    await failureOf(gate.wrap(() => {}, { tool: "t" })({}, { signal: controller.signal }));
    await vi.waitFor(async () =>
      expect(await log()).toMatchObject([{ effect: "allow" }, { status: "not-started" }]),
    );
  });

  it.each([
    ["before", false],
    ["after", true],
  ])("write an outcome once when the store fails %s its commit", async (_, lands) => {
    const real = newStore();
    let isBroken = false;
    const transact = async (...args) => {
      if (!isBroken || lands) await real.transact(...args);
      if (isBroken) throw cause;
    };
    const { gate, log } = durable([open], { store: altered(real, { transact }) });
    await gate.wrap(() => (isBroken = true), { tool: "t" })({});
    await expect(gate.flush()).rejects.toMatchObject({ failure: "store" });
    isBroken = false;
    expect(await log()).toMatchObject([{ effect: "allow" }, { status: "ran" }]);
  });

  it("refuse at once when too many calls wait", async () => {
    const { gate } = durable([open], {
      store: altered(newStore(), { transact: never }),
      timeoutMs: 3000,
    });
    const controller = new AbortController();
    const wrapped = gate.wrap(() => {}, { tool: "t" });
    const calls = Array.from({ length: 10_001 }, () => failureOf(wrapped({}, controller)));
    expect((await calls.at(-1)).message).toMatch(/already wait for the store/);
    controller.abort();
  });
});
