import { readFileSync } from "node:fs";
import { join } from "node:path";
import { guard, policy } from "toolwarden";
import { sqliteStore } from "toolwarden/sqlite";
import { expect, it, vi } from "vitest";
import { altered, durable, failureOf, scratch } from "../support/gate.ts";
import { ALL, asking, contacts, desk, WHO } from "./session-fixtures.ts";

const UNTRUSTED = asking("!trusted(args.to)");
const denying = (when) => asking("", { rules: [ALL, { id: "no", deny: "send", when }] });
const state = async ({ gate, store }, folder) => {
  await gate.flush();
  return (await store.scan([{ from: folder, to: `${folder}~`, limit: 100_000 }]))[0];
};
const connections = (document, n) => {
  const path = join(scratch(), "warden.db");
  return Array.from({ length: n }, () => desk(document, {}, path));
};

it.each([1, 3])("lets no parallel call outrun a count, over %i connections", async (n) => {
  const desks = connections(denying('session.count("send") >= 3'), n);
  const effects = await Promise.all(Array.from({ length: 30 }, (_, i) => desks[i % n].send("a")));
  expect(effects.toSorted()).toEqual([...Array(3).fill("allow"), ...Array(27).fill("deny")]);
  expect((await desks[0].verify()).ok).toBe(true);
});

it.each([1, 3])("allows nothing after a label in the log, over %i connections", async (n) => {
  const desks = connections(denying('session.has("untrusted")'), n);
  await desks[0].send("a");
  await Promise.all(
    Array.from({ length: 12 }, (_, i) => desks[i % n].effect(i === 3 ? "Read-Mail" : "send")),
  );
  const decisions = (await desks[0].log()).filter(({ kind }) => kind === "decision");
  const after = decisions.slice(decisions.findIndex(({ tool }) => tool === "Read-Mail") + 1);
  expect(new Set(after.map(({ effect }) => effect))).toEqual(new Set(["deny"]));
});

it.each([
  ['session.count("send") > 2', 3],
  ['!(session.count("send") <= 2)', 3],
  ['!(session.count("send") < 2)', 2],
  ['2 <= session.count("send")', 2],
  ['session.count("send") + 1 > 2.5', 2],
])("holds parallel calls to %s", async (when, allowed) => {
  const { send } = desk(denying(when));
  const effects = await Promise.all(Array.from({ length: 8 }, () => send("a")));
  expect(effects.filter((effect) => effect === "allow")).toHaveLength(allowed);
});

it("asks no guard again while a count stays under its bound", async () => {
  const { check, ...rest } = policy(denying('session.count("send") >= 100'));
  const counted = vi.fn(check);
  const { gate } = durable([{ ...rest, check: counted }], { identify: () => WHO });
  const send = gate.wrap(() => {}, { tool: "send" });
  await Promise.all(Array.from({ length: 50 }, () => send({})));
  expect(counted).toHaveBeenCalledTimes(50);
});

it("counts a call that threw, and no call that was denied or held", async () => {
  const rules = [
    ALL,
    { id: "a", deny: "pay", when: "has(args.no)" },
    { id: "b", ask: "pay", when: "has(args.wait)" },
    { id: "c", deny: "send", when: 'session.count(["pay", "refund_*"]) != args.to' },
  ];
  const { effect, send } = desk({ version: 1, rules });
  await effect("pay", { no: 1 });
  await effect("pay", { wait: 1 });
  await effect("pay", {}, { result: new Error("Down") });
  await effect("refund.all");
  expect([await send(2), await send(3)]).toEqual(["allow", "deny"]);
});

it("takes only a returned result for a success", async () => {
  const { effect, send } = desk(denying('!session.succeeded("verify")'));
  await effect("verify", {}, { result: new Error("No") });
  await effect("verify", {}, { result: { isError: true, content: [] } });
  await effect("Verify");
  expect(await send("a")).toBe("deny");
  await effect("verify");
  expect(await send("a")).toBe("allow");
});

it("sees a result that was returned just before, and after a restart", async () => {
  const document = asking('!trusted(args.to) || session.count("contacts") != 20');
  const first = desk(UNTRUSTED);
  for (let i = 0; i < 20; i++) {
    await first.learn(`${i}@x.com`);
    expect(await first.send(`${i}@x.com`)).toBe("allow");
  }
  await first.gate.close();
  const { send } = desk(document, {}, first.path);
  expect([await send("19@X.com"), await send("20@x.com")]).toEqual(["allow", "ask"]);
});

it.each([{ tenant: "south" }, { principal: { id: "teller-2" } }, { session: "s2" }])(
  "shares nothing with %j",
  async (other) => {
    const { learn, run, send } = desk(asking('trusted(args.to) || session.count("*") > 0'));
    await Promise.all([learn("a@x.com"), run("read_mail")]);
    expect([await send("a@x.com"), await send("a@x.com", other)]).toEqual(["ask", "allow"]);
  },
);

it("keeps 20,000 values, and trusts no later one", async () => {
  const opened = desk(UNTRUSTED);
  for (const page of [0, 1, 2])
    await opened.learn(...Array.from({ length: 7000 }, (_, i) => `${page}.${i}@x.com`));
  expect(await state(opened, "trusted/")).toHaveLength(20_000);
  const effects = [await opened.send("2.5999@x.com"), await opened.send("2.6000@x.com")];
  expect(effects).toEqual(["allow", "ask"]);
});

it("expires and sweeps trusted values, and never labels", async () => {
  let now = Date.now();
  const store = sqliteStore(":memory:", { clock: () => now });
  const rules = [...UNTRUSTED.rules, { id: "l", deny: "post", when: 'session.has("untrusted")' }];
  const opened = desk({ ...UNTRUSTED, rules }, { store });
  await Promise.all([opened.learn("a@x.com", "b@x.com"), opened.run("read_mail")]);
  expect(await state(opened, "trusted/")).toHaveLength(2);
  now += 7 * 86_400_000 - 1;
  expect(await opened.send("a@x.com")).toBe("allow");
  await opened.gate.flush();
  now += 60_000;
  expect(await opened.send("a@x.com")).toBe("ask");
  await opened.run("other", {}, { session: "s2" });
  expect(await state(opened, "trusted/")).toEqual([]);
  expect(await opened.effect("post")).toBe("deny");
  await opened.learn("b@x.com");
  await opened.gate.flush();
  expect([await opened.send("a@x.com"), await opened.send("b@x.com")]).toEqual(["ask", "allow"]);
});

it("forgets trusted values on erasure, and keeps what restricts", async () => {
  const rules = [...UNTRUSTED.rules, { id: "n", deny: "post", when: 'session.count("*") > 0' }];
  const opened = desk({ ...UNTRUSTED, rules });
  await opened.learn("a@x.com");
  await opened.gate.erase({ principal: "teller-1" });
  expect(await state(opened, "trusted/")).toEqual([]);
  expect([await opened.send("a@x.com"), await opened.effect("post")]).toEqual(["ask", "deny"]);
});

it("writes no vouched value to the database", async () => {
  const opened = desk(UNTRUSTED);
  await opened.learn("confidant@x.com");
  expect(await state(opened, "trusted/")).toHaveLength(1);
  await opened.gate.close();
  expect(readFileSync(opened.path, "latin1")).not.toContain("confidant");
});

it("looks up many values in one read, and denies past the bound", async () => {
  const inner = sqliteStore(":memory:");
  const reads = [];
  const get = (keys) => {
    if (keys[0].startsWith("trusted/")) reads.push(keys.length);
    return inner.get(keys);
  };
  const opened = desk(asking("args.to.exists(a, !trusted(a))"), { store: altered(inner, { get }) });
  const all = Array.from({ length: 2001 }, (_, i) => `${i}@x.com`);
  await opened.learn(...all);
  await opened.gate.flush();
  reads.length = 0;
  expect([await opened.send(all.slice(1)), reads]).toEqual(["allow", [2000]]);
  expect(await opened.send(all)).toBe("deny");
});

it("costs a policy that reads no session nothing", async () => {
  const document = asking('session == "s0"');
  const opened = desk(document);
  await Promise.all([opened.learn("a@x.com"), opened.run("read_mail"), opened.send("a")]);
  expect([...(await state(opened, "session/")), ...(await state(opened, "trusted/"))]).toEqual([]);
  const view = { now: 0, session: () => expect.unreachable() };
  expect(policy(UNTRUSTED).check({ tool: "read_mail", args: {} }, view)).toMatchObject({
    effect: "allow",
    remember: { labels: ["untrusted"] },
  });
});

it("fails closed with no session, or no store", async () => {
  const who = { session: undefined, request: "Write to a@x.com" };
  const grants = {
    version: 1,
    rules: [{ id: "a", allow: "*", when: '!(session.count("x") > 0)' }],
  };
  for (const document of [UNTRUSTED, denying('false && session.has("untrusted")'), grants]) {
    const error = await failureOf(desk(document).run("send", { to: "a@x.com" }, who));
    expect([error.decision.effect, error.message]).toEqual(["deny", expect.stringMatching(/none/)]);
  }
  expect(policy(denying("!trusted(1)")).check({ tool: "send", args: {} }).remember).toBeDefined();
  const bare = guard([policy(UNTRUSTED)], { identify: () => WHO });
  const send = bare.wrap(() => contacts(), { tool: "send" });
  await expect(send({ to: "a" })).rejects.toThrow("needs a store");
});

it("lets a limit read the session, and keep a total for each", async () => {
  const limit = { id: "l", tools: "send", when: "!trusted(args.to)", max: 1, per: "session" };
  const { send, learn } = desk(asking("false", { limits: [{ ...limit, window: "1h" }] }));
  await learn("a");
  const effects = [await send("b"), await send("c"), await send("a")];
  expect([...effects, await send("c", { session: "s2" })].join()).toBe("allow,deny,allow,allow");
});
