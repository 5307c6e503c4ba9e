import { policy } from "toolwarden";
import { expect, test } from "vitest";

const rule = (when) => policy({ version: 1, rules: [{ id: "r", allow: "write", when }] });
const holds = (when, path) =>
  rule(when).check({ tool: "write", args: { path } }).effect === "allow";

test.each([
  [
    true,
    [
      "/data/out",
      "/data/out/",
      "/data//out/./a",
      "/data/out/..a",
      "/data/out/a..",
      "/data/out/...",
    ],
  ],
  [false, ["/", "/data", "/data/out-evil/a", "/data/OUT/a", "/x/data/out/a", "/data/out /a"]],
  [
    "neither",
    ["/data/out/..", "/data/out/a/../b", "/data/out/.. /a", "/data/out/..\\a", "/data/out/\0"],
  ],
  ["neither", ["data/out/a", "~/a", "", " /data/out/a", 5, null, undefined, ["/data/out/a"]]],
])("within() is %s for %j", (answer, paths) => {
  const when = 'within(args.path, "/data/out/")';
  for (const path of paths) {
    expect([path, holds(when, path), holds(`!${when}`, path)]).toEqual([
      path,
      answer === true,
      answer === false,
    ]);
  }
});

test.each(['within(args.path, "out")', "within(args.path)", "within(args.path, 5)"])(
  "%s fails at load",
  (when) => expect(() => rule(when)).toThrow(/within\(\) takes|string is needed/),
);
