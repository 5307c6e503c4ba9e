// The session as a hand-written guard reads it.
import { allow, deny } from "toolwarden";
import { expect, it } from "vitest";
import { bank, DAY, fate } from "./approvals-fixtures.ts";

const SESSION = { session: "s1" };

/** Tools return their arguments, which the guard vouches for. `read` looks at the session. */
function desk({ remember = {}, vouch = (_, result) => result } = {}) {
  let look = async (_session) => allow();
  const check = async ({ tool }, view) =>
    tool === "pay" ? look(await view.session()) : { ...allow(), remember: remember || undefined };
  const keeper = { name: "keeper", check: () => ({ ...allow(), remember: {} }) };
  const b = bank({ guards: [{ name: "g", check, vouch }, keeper] });
  const judge = (by) => {
    look = by;
    return fate(b.pay({}, SESSION));
  };
  return {
    ...b,
    judge,
    run: (tool, args = []) => b.gate.wrap((given) => given, { tool })(args, SESSION),
    async read(from) {
      let seen: unknown;
      await judge(async (session) => {
        seen = await from(session);
        return allow();
      });
      return seen;
    },
  };
}

it("says that a tool succeeded only once that tool has returned", async () => {
  const d = desk();
  const succeeded = () => d.read((s) => ["a", "b", "c"].filter((tool) => s.succeeded(tool)));
  expect(await succeeded()).toEqual([]);
  await d.run("a");
  await d.run("b");
  await d.gate.flush();
  expect(await succeeded()).toEqual(["a", "b"]);
});

it("asks a guard again when only one of the things that it read has changed", async () => {
  const d = desk({ remember: { labels: ["untrusted"] } });
  const effect = await d.judge(async (session) => {
    if (session.has("secret") || session.has("untrusted")) return deny("Tainted");
    await d.run("read");
    return allow();
  });
  expect(effect).toBe("deny");
});

it.each([
  ["is of the longest length", "x".repeat(2048), {}, true],
  ["is too long", "x".repeat(2049), {}, false],
  ["came of a verdict with no remember", "x", { remember: false }, false],
  ["its guard failed to vouch for", "x", { vouch: () => JSON.parse("") }, false],
])("answers whether it trusts a value that %s", async (_, value, options, expected) => {
  const d = desk(options);
  await d.run("contacts", [value]);
  expect(await d.read((session) => session.trusts([value]))).toEqual([expected]);
});

it("trusts a value for a week, and not a millisecond more", async () => {
  const d = desk();
  await d.run("contacts", ["x"]);
  await d.gate.flush();
  for (const [step, expected] of [
    [7 * DAY - 1, true],
    [1, false],
  ]) {
    d.time.now += step;
    expect(await d.read((session) => session.trusts(["x"]))).toEqual([expected]);
  }
});
