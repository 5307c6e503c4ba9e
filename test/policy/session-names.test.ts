import { policy } from "toolwarden";
import { expect, it } from "vitest";
import { failureOf } from "../support/gate.ts";
import { ALL, desk } from "./session-fixtures.ts";

const office = { zone: "Europe/Berlin", days: ["mon", "fri"], from: "09:00", to: "17:30" };
const NAMES = {
  constants: { ceiling: 500, floor: -0.5, odd: '"\\ // é\n', on: true },
  lists: {
    blocked: Array.from({ length: 50_000 }, (_, i) => `a${i}`),
    codes: [1, 2.5],
    tools: ["pay-out"],
    none: [],
  },
  hours: { office: { ...office, except: ["2030-01-11"] } },
};
const denying = (when, names = NAMES) =>
  policy({ version: 1, ...names, rules: [ALL, { id: "no", deny: "*", when }] });
const answer = (verdict) =>
  verdict.reason?.includes("cannot be evaluated") ? "error" : verdict.effect === "deny";

it.each([
  ["args.v > constants.ceiling && constants.on", 501, true],
  ["args.v > constants.ceiling", "501", "error"],
  ["args.v -constants.floor == 1", 0.5, true],
  ["args.v == constants.odd", NAMES.constants.odd, true],
  ['args.v == "constants.ceiling"', "constants.ceiling", true],
  ["args.v in lists.blocked", "a49999", true],
  ["args.v in lists.blocked", "b", false],
  ["args.v in lists.blocked", ["a1"], "error"],
  ["args.v.exists(x, x in lists.blocked)", ["b", 1], "error"],
  ["size(args.v) in lists.codes", "a", true],
  ["lists.codes.exists(c, c > args.v)", 2, true],
  ["tool in lists.tools", 0, true],
  ["args.v in lists.none", "a", false],
])("evaluates %s for %j", (when, v, expected) => {
  expect(answer(denying(when).check({ tool: "pay.out", args: { v } }))).toBe(expected);
});

it.each([
  ["2030-01-07T07:59:59Z", false],
  ["2030-01-07T08:00:00Z", true],
  ["2030-01-07T16:29:59Z", true],
  ["2030-01-07T16:30:00Z", false],
  ["2030-01-08T12:00:00Z", false],
  ["2030-01-11T12:00:00Z", false],
  ["2030-07-01T07:00:00Z", true],
  ["2030-07-01T15:30:00Z", false],
])("tells whether the office is open at %s", (time, isOpen) => {
  const { check } = denying("!hours.office", { hours: NAMES.hours });
  expect(answer(check({ tool: "a", args: {} }, { now: Date.parse(time) }))).toBe(!isOpen);
});

it("keeps the values of names with a request, for a vote with no policy at hand", async () => {
  const when = "approver.ceiling >= constants.ceiling && approver.code in lists.codes";
  const rules = [ALL, { id: "a", ask: "*", approvers: { when, anyTenant: true } }];
  const first = desk({ version: 1, ...NAMES, rules });
  const { approval } = await failureOf(first.run("pay"));
  const { approvals } = desk({ version: 1, rules: [ALL] }, {}, first.path).gate;
  const vote = (ceiling) =>
    approvals.approve(approval.id, { approver: { id: "manager-1", ceiling, code: 1 } });
  await expect(vote(499)).rejects.toThrow();
  expect((await vote(500)).status).toBe("approved");
});

it.each([
  ["args.v > constants.cieling", NAMES, '"constants" has no "cieling". It has ceiling'],
  ["args.v in lists.constructor", {}, '"lists" has no "constructor"'],
  ["hours.shop", NAMES, '"hours" has no "shop"'],
  ["args.v.exists(lists, lists.codes)", NAMES, '"lists" is taken'],
  ["true", { lists: { a: [1, "b"] } }, "a list of text, or a list of numbers"],
  ["true", { lists: { a: [2 ** 60] } }, "Put it in quotes"],
  ["true", { constants: { "a-b": 1 } }, "letters, digits and _"],
  ["true", { hours: { a: { ...office, zone: "Berlin" } } }, "must be a time zone"],
  ["true", { hours: { a: { ...office, days: ["monday"] } } }, "must be one of sun, mon"],
  ["true", { hours: { a: { ...office, to: "06:00" } } }, 'must be after "from"'],
])("refuses %s at load (%#)", (when, names, message) => {
  expect(() => denying(when, names)).toThrow(message);
});
