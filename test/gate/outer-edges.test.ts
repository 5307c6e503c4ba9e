// A wrap inside an admitted call skips the guards only if it is that very call.
import { allow, deny } from "toolwarden";
import { expect, it } from "vitest";
import { failureOf } from "../support/gate.ts";
import { bank, fate } from "./approvals-fixtures.ts";

const ARGS = { amount: 1, to: ["a", "b"] };

/** The guard allows the outer call alone, so a wrap that is judged afresh is denied. */
async function admitted(attempt = {}) {
  let calls = 0;
  const b = bank({ guards: [{ name: "once", check: () => (calls++ ? deny("No") : allow()) }] });
  const admission = await b.gate.bind({ tool: "pay" }).admitOuter(ARGS, attempt);
  const inner = (args = ARGS, options = {}, execute = () => {}) =>
    admission.enclose(() => b.gate.wrap(execute, { tool: "pay", ...options })(args));
  return { ...b, admission, inner };
}

it.each([
  ["the same call", ARGS, {}, "ran"],
  ["another tool", ARGS, { tool: "refund" }, "deny"],
  ["another provider", ARGS, { provider: "https://example.com/" }, "deny"],
  ["another capability", ARGS, { capability: "refund" }, "deny"],
  ["one other field", { ...ARGS, amount: 2 }, {}, "deny"],
  ["one other item", { ...ARGS, to: ["a", "c"] }, {}, "deny"],
  ["a shorter list", { ...ARGS, to: ["a"] }, {}, "deny"],
  ["an object for the list", { ...ARGS, to: { ...ARGS.to } }, {}, "deny"],
  ["input that cannot be read", new Map(), {}, "refused"],
])("judges a wrap with %s", async (_, args, options, expected) => {
  const { admission, inner } = await admitted();
  expect(await fate(inner(args, options)).catch(() => "refused")).toBe(expected);
  admission.settle({ status: "ran" });
});

it("judges a wrap afresh once the admission is settled or aborted", async () => {
  const settled = await admitted();
  settled.admission.settle({ status: "not-started" });
  expect(await fate(settled.inner())).toBe("deny");

  const controller = new AbortController();
  const aborted = await admitted({ signal: controller.signal });
  controller.abort();
  expect(await fate(aborted.inner())).toBe("deny");
  aborted.admission.settle({ status: "not-started" });
});

it.each([
  ["ran", () => {}],
  ["failed", () => Promise.reject(new Error("Away"))],
])("records that the wrap %s, whatever the adapter says later", async (status, execute) => {
  const { admission, inner, log } = await admitted();
  await inner(ARGS, {}, execute).catch(() => {});
  admission.settle({ status: "not-started" });
  expect(await log()).toMatchObject([{ effect: "allow" }, { status }]);
});

it("lets a paused call use its approval again once, and a keyed one never", async () => {
  const b = bank({ asks: [{}] });
  const tool = b.gate.bind({ tool: "pay" });
  const run = async (attempt, point = undefined) => {
    const admission = await tool.admitOuter({}, attempt);
    if (point) await admission.pauseAt(point);
    admission.settle({ status: "ran" });
  };
  await b.grant();
  await run({ mayPause: true }, "here");
  const resumed = { mayPause: true, continues: "here" };
  expect(await fate(run(resumed))).toBe("ran");

  await b.approve((await failureOf(run(resumed))).approval.id);
  expect([await fate(run({ key: "k" })), await fate(run({ key: "k" }))]).toEqual(["ran", "ask"]);
});
