// What the guards judged is what runs, and what the receipt says.
import { allow, ask, guard } from "toolwarden";
import { expect, it, vi } from "vitest";
import { failureOf, open } from "../support/gate.ts";
import { bank } from "./approvals-fixtures.ts";

it.each([
  ["loses a field", (input) => delete input.dryRun],
  ["has a null filled in", (input) => Object.assign(input, { to: {} })],
])("stops a call whose input %s while the gate decides", async (_, change) => {
  const [input, execute] = [{ dryRun: true, to: null }, vi.fn()];
  const call = guard([open]).wrap(execute, { tool: "t" })(input);
  change(input);
  expect((await failureOf(call)).failure).toBe("changed");
  expect(execute).not.toHaveBeenCalled();
});

it("takes input with no prototype, and none that inherits fields which no guard would see", async () => {
  const wrapped = guard([open]).wrap(() => "ran", { tool: "t" });
  const bare = Object.assign(Object.create(null), { admin: true });
  expect(await wrapped(bare)).toBe("ran");
  for (const parent of [bare, { admin: true, isPrototypeOf: 1 }])
    expect((await failureOf(wrapped(Object.create(parent)))).failure).toBe("arguments");
});

it("lets no guard give the next one another principal", async () => {
  const check = (call) => Object.assign(call, { principal: { id: "manager-1" } }) && allow();
  expect((await bank({ guards: [{ name: "g", check }] }).refused()).failure).toBe("guard");
});

it.each(["", null, {}])("refuses the retry key %j, which many calls could share", async (key) => {
  expect((await bank({ tool: { key: () => key } }).refused()).failure).toBe("identify");
});

it("puts a verdict's policy, evidence and limits in the receipt", async () => {
  const grounds = { effect: "allow", policy: "digest", evidence: { ticket: "t-1" } };
  const charges = [{ id: "total", max: 1, window: "1h", amount: 1 }];
  const b = bank({ guards: [{ name: "g", check: () => ({ ...grounds, charges }) }] });
  await b.pay({});
  expect((await b.log())[0].verdicts).toEqual([{ guard: "g", ...grounds, limits: ["total"] }]);
});

it("gives a retry a token that a guard asks about only if the call was approved", async () => {
  const check = async (_, view) => ((await view.token()).value === "plain" ? allow() : ask());
  const b = bank({ guards: [{ name: "g", check }] });
  const send = (...tokens) =>
    b.gate
      .bind({ tool: "pay" })
      .run(
        {},
        { credential: { scope: "https://example.com", issue: () => tokens.shift() } },
        async (_, token) => [await token(), await token()],
      );

  await expect(send("plain", "wide")).rejects.toThrow(/after the call had started/);
  await b.approve((await failureOf(send("wide"))).approval.id);
  expect(await send("wide", "wider")).toEqual(["wide", "wider"]);
});

it.each([
  { reason: 1 },
  { error: "No" },
  { policy: {} },
  { source: 1 },
  { remember: true },
  { remember: { labels: "untrusted" } },
  { shadow: { effect: 1 } },
  { shadow: { effect: "deny", reason: 1 } },
  { evidence: { amount: 5 } },
  { charges: {} },
  { charges: [null] },
  { terms: [{}, { quorum: 0 }] },
])("fails a call whose allow has %j", async (fault) => {
  const b = bank({ guards: [{ name: "g", check: () => ({ ...allow(), ...fault }) }] });
  expect((await b.refused()).message).toMatch(/gave no verdict/);
});
