import { describe, expect, it } from "vitest";
import { z } from "zod";
import { durable } from "../support/gate.ts";

function tool(v, rest = {}) {
  const schema = { type: "object", properties: { v }, ...rest };
  const wrapped = durable().gate.wrap(() => "ran", { tool: "t", schema });
  return (value) => wrapped({ v: value }).catch((error) => error.message);
}

const TOO_SLOW = /takes over a second to check against the tool's schema/;
const NEARLY = `${"a".repeat(100)}!`;

describe("a JSON Schema's cost", () => {
  it("is linear for a pattern that would backtrack, in a value or a key", async () => {
    const value = tool({ pattern: "^(a+)+$" });
    expect(await value(NEARLY)).toMatch(/must match pattern/);
    expect(await value("a".repeat(200_000))).toBe("ran");
    const key = tool({ patternProperties: { "^(a+)+$": true }, additionalProperties: false });
    expect(await key({ [NEARLY]: 1 })).toMatch(/no such field/);
    expect(await key({ aa: 1 })).toBe("ran");
  });

  it("keeps JavaScript's meaning of each pattern", async () => {
    const patterns = [
      ...[
        "^.$",
        "^\\s$",
        "^\\S+$",
        "^a$",
        "^[^]$",
        "[]",
        "^\\p{L}+$",
        "\\bb",
        "^\\u00e9$",
        "^\\w+$",
      ],
      ...["^(a)\\1$", "^(?<x>a)\\k<x>$", "(?<!a)b", "^a{1,2000}$", "^[[:a]+$", "^[\\b]$"],
      z.toJSONSchema(z.email()).pattern,
    ];
    const texts = [
      "",
      "a",
      "aa",
      "a\n",
      "\r",
      "\u00a0",
      "\b",
      "é",
      "😀",
      "ab",
      "éb",
      "a@example.com",
    ];
    for (const pattern of patterns) {
      const call = tool({ pattern });
      const passed = await Promise.all(texts.map(async (text) => (await call(text)) === "ran"));
      expect(passed, pattern).toEqual(texts.map((text) => new RegExp(pattern, "u").test(text)));
    }
  });

  const branch = { type: "array", items: { $ref: "#/$defs/tree" } };
  const $defs = { tree: { anyOf: [branch, branch, { type: "string" }] } };
  const nested = Array.from({ length: 60 }).reduce((inner) => [inner], 1);
  it.each([
    ["a look-ahead", { items: { pattern: "^(?=a)(a+)+$" } }, Array(100).fill(NEARLY), ["aa"]],
    ["a format", { format: "url" }, `http://${":".repeat(1e6)}`, "http://example.com"],
    ["a recursive choice", { $ref: "#/$defs/tree" }, nested, [["a"]]],
  ])("is cut short for %s, and the tool still works", async (_, schema, slow, fine) => {
    const call = tool(schema, { $defs });
    expect(await call(slow)).toMatch(TOO_SLOW);
    expect(await call(fine)).toBe("ran");
  });

  it("is linear for uniqueItems", async () => {
    const call = tool({ uniqueItems: true });
    const items = Array.from({ length: 50_000 }, (_, id) => ({ id, a: 1 }));
    expect(await call(items)).toBe("ran");
    expect(await call([{ a: 1, id: 0 }, ...items])).toMatch(/args.v .*duplicate items/);
    expect(await call([1, "1", [1], null, "null"])).toBe("ran");
    expect(await tool({ uniqueItems: false })([1, 1])).toBe("ran");
  });
});
