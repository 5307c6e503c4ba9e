import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { UnsecuredJWT } from "jose";
import { allow, confirm, guard, loadPolicy, shadow } from "toolwarden";
import { jwtScope } from "toolwarden/asap";
import { describe, expect, it, vi } from "vitest";
import { failureOf, open, scratch } from "../support/gate.ts";
import { bank, fate } from "./approvals-fixtures.ts";

describe("a shadow", () => {
  it("cannot take the name, and so the session, of the guard that it tries", () => {
    expect(() => shadow(open, { name: open.name })).toThrow(/name of its own/);
  });

  it("asks no person, and is never told of an approval", async () => {
    const [question, approved] = [vi.fn(), vi.fn(allow)];
    const watcher = { name: "watcher", check: (_, view) => approved(view.approved) };
    await bank({ guards: [shadow(confirm(question)), shadow(watcher), open] }).pay({});
    expect([question.mock.calls, approved.mock.calls]).toEqual([[], [[false]]]);
  });

  it("stores a policy's text only under that text's digest", async () => {
    const [one, two] = ["one", "two"].map((text) =>
      createHash("sha256").update(text).digest("hex"),
    );
    const check = ({ args }) => ({ ...allow(), ...args });
    const guards = [shadow({ name: "trial", check }), open];
    const b = bank({ guards });
    await b.pay({ policy: one, source: "one" });
    await bank({ guards, beside: b }).pay({ policy: one, source: "forged" });
    await b.pay({ policy: two, source: "one" });
    expect(await b.store.get([`policy/${one}`, `policy/${two}`])).toEqual(["one", undefined]);
  });
});

it("reloads the document that it is given, not the file that it came from", async () => {
  const path = join(scratch(), "policy.json");
  const allowing = (tool) => ({ version: 1, rules: [{ id: "only", allow: tool }] });
  writeFileSync(path, JSON.stringify(allowing("pay")));
  const policy = await loadPolicy(path);
  await policy.reload(allowing("look"));
  expect(await fate(bank({ guards: [policy] }).pay({}))).toBe("deny");
});

it("denies a token whose nbf is not a number", async () => {
  const scope = "https://pay.example/";
  const token = new UnsecuredJWT({ aud: "pay", exp: 2 ** 40, nbf: "later" }).encode();
  const tool = guard([jwtScope({ audience: "pay" })]).bind({ tool: "t", provider: scope });
  const error = await failureOf(tool.admit({}, { credential: { scope, issue: () => token } }));
  expect(error.message).toMatch(/not valid yet/);
});
