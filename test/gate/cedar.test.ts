import { guard } from "toolwarden";
import { expect, test } from "vitest";
import { cedar } from "../../examples/cedar/cedar-guard.ts";
import { start } from "../support/process.ts";

test("the Cedar example allows, forbids, and denies what it cannot evaluate", async () => {
  const { status, stdout } = await start("examples/cedar/main.ts").done;
  expect(status).toBe(0);
  expect(stdout.match(/^(allow|deny|Sent).*/gm)).toEqual([
    "allow tellers",
    "Sent",
    "deny sanctions",
    "deny sanctions",
  ]);
});

const teller = { id: "teller-1", roles: ["teller"] };
test.each([
  ["allow", teller, { amount: 1 }],
  ["deny", { id: "guest" }, { amount: 1 }],
  ["deny", undefined, { amount: 1 }],
  ["deny", teller, { amount: 1.5 }],
  ["deny", teller, { owner: { __entity: { type: "User", id: "teller-1" } } }],
])("the Cedar guard answers %s to %j with %j", async (effect, principal, args) => {
  const gate = guard([
    cedar({ tellers: 'permit (principal in Role::"teller", action, resource);' }),
  ]);
  expect(await gate.preview({ tool: "pay", args, principal })).toMatchObject({ effect });
});

test("the Cedar guard refuses a broken policy when it is built", () => {
  expect(() => cedar({ broken: "permit (" })).toThrow("Cedar refused the policies");
});
