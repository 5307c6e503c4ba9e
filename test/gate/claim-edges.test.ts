// Terms and charges as a hand-written guard gives them, with no policy file to check them first.
import { allow, ask } from "toolwarden";
import { describe, expect, it } from "vitest";
import { bank, fate, MINUTE, manager, teller } from "./approvals-fixtures.ts";

const charge = (more) => ({ id: "total", max: 5, window: "1h", amount: 1, ...more });
const charging = (...charges) => ({ name: "g", check: () => ({ ...allow(), charges }) });

it.each([
  { role: ["manager"] },
  { roles: "manager" },
  { roles: [] },
  { quorum: 0 },
  { quorum: 1.5 },
  { quorum: 101 },
  { expiresIn: "soon" },
  { when: " " },
  { when: true },
  { anyTenant: "false" },
  { rule: 1 },
])("fails a call whose terms are %j", async (terms) => {
  const b = bank({ guards: [{ name: "g", check: () => ask(terms) }] });
  expect((await b.refused()).message).toMatch("in its terms, ");
  expect(await b.gate.approvals.list()).toEqual([]);
});

it.each([
  { id: undefined },
  { key: {} },
  { amount: -1 },
  { amount: null },
  { max: Number.POSITIVE_INFINITY },
  { window: "soon" },
  { window: { calendar: "year", zone: "UTC" } },
  { window: { calendar: "day", zone: "Nowhere" } },
])("fails a call whose charge has %o", async (fault) => {
  const b = bank({ guards: [charging(charge(fault))] });
  expect((await b.refused()).message).toMatch("in its charges, ");
});

it("charges the larger amount when two guards name one total", async () => {
  const b = bank({ guards: [charging(charge()), charging(charge({ amount: 3 }))] });
  expect([await fate(b.pay({})), await fate(b.pay({}))]).toEqual(["ran", "deny"]);
});

it("charges a retry again for the one limit whose window its charge has left", async () => {
  const guards = [charging(charge({ id: "short", max: 1, window: "1m" }), charge())];
  const b = bank({ guards, tool: { key: ({ args }) => args.key } });
  await b.pay({ key: "one" });
  b.time.now += MINUTE;
  await b.pay({ key: "one" });
  expect(await fate(b.pay({ key: "two" }))).toBe("deny");
});

describe("a request", () => {
  it("takes no further approval once approved, and no rejection once used", async () => {
    const b = bank({ asks: [{}] });
    const [id, vote] = [await b.grant(), { approver: manager(2) }];
    await expect(b.gate.approvals.approve(id, vote)).rejects.toMatchObject({ refusal: "closed" });
    await b.pay({});
    await expect(b.gate.approvals.reject(id, vote)).rejects.toMatchObject({ refusal: "closed" });
  });

  it("is hidden from another tenant, and a misspelt viewer sees nothing", async () => {
    const b = bank({ asks: [{}] });
    const id = await b.request({}, { tenant: "acme" });
    const get = (tenant, key = "viewer") =>
      b.gate.approvals.get(id, { [key]: manager(1, { tenant }) });
    expect([await get("acme"), await get("other")]).toMatchObject([{ id }, undefined]);
    await expect(get("other", "veiwer")).rejects.toThrow(TypeError);
  });

  it("leaves no hash of its call behind when it is erased", async () => {
    const b = bank({ asks: [{}] });
    await b.request();
    const bindings = async () =>
      (await b.store.scan([{ from: "binding/", to: "binding/~", limit: 9 }]))[0];
    expect(await bindings()).toHaveLength(1);
    await b.gate.erase({ principal: teller.id });
    expect(await bindings()).toEqual([]);
  });
});
