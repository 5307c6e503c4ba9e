import { readFileSync } from "node:fs";
import { allow, deny, guard, policy } from "toolwarden";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { durable, failureOf, open } from "../support/gate.ts";

const nested = (depth) => Array.from({ length: depth - 1 }).reduce((inner) => [inner], []);
const cycle = {};
cycle.self = cycle;

async function judged(schema, input) {
  const check = vi.fn(allow);
  await guard([{ name: "spy", check }]).wrap(() => {}, { tool: "t", schema })(input);
  return check.mock.calls[0][0].args;
}

describe("arguments", () => {
  it.each([
    [{ a: [new Map()] }, "args.a[0] is a Map"],
    [{ a: Number.NaN }, "args.a is not a finite number"],
    [{ a: () => {} }, "args.a is a function"],
    [{ a: new Date(Number.NaN) }, "invalid Date"],
    [{ "\udc00": 1 }, "not valid Unicode"],
    [cycle, "has a cycle"],
    [nested(101), "over 100 levels"],
    [{ a: "é".repeat(9 * 2 ** 20) }, "16 MiB"],
    [Array.from({ length: 40 }).reduce((inner) => [inner, inner], []), "16 MiB"],
  ])("are refused where a digest would blur them (%#)", async (input, message) => {
    const error = await failureOf(judged(undefined, input));
    expect(error).toMatchObject({
      failure: "arguments",
      message: expect.stringContaining(message),
    });
  });

  it("keep dates, bigints, odd keys and depth exactly", async () => {
    const { gate, log, verify } = durable();
    const odd = JSON.parse('{"__proto__": {"a": 1}, "constructor": 2, "toJSON": 3}');
    await gate.wrap(() => {}, { tool: "t" })({
      at: new Date(0),
      "n/m": [2n ** 70n, undefined],
      gone: undefined,
      odd,
      deep: nested(99),
    });
    const [{ kept }] = await log();
    expect(kept.args).toEqual({
      at: "1970-01-01T00:00:00.000Z",
      "n/m": ["1180591620717411303424", null],
      odd,
      deep: nested(99),
    });
    expect(kept.types).toEqual({
      "/args/at": "date",
      "/args/n~1m/0": "bigint",
      "/args/n~1m/1": "undefined",
    });
    expect((await verify()).ok).toBe(true);
  });
});

describe.each([
  ["Zod", z.object({ amount: z.int().default(500), to: z.string() })],
  [
    "JSON Schema",
    {
      type: "object",
      properties: { amount: { type: "integer", default: 500 }, to: { type: "string" } },
      required: ["to"],
    },
  ],
])("a schema in %s", (_, schema) => {
  it("fills defaults for the guards, and hides nothing that the tool gets", async () => {
    const input = { to: "a", extra: true };
    expect(await judged(schema, input)).toEqual({ amount: 500, to: "a", extra: true });
    expect(input).toEqual({ to: "a", extra: true });
  });

  it("names the field that misses it, and not its value", async () => {
    const { message } = await failureOf(judged(schema, { to: "a", amount: "9,000" }));
    expect(message).toMatch(/^args\.amount misses the tool's schema/);
    expect(message).not.toContain("9,000");
  });
});

it("refuses a value that the schema rewrites, since the tool would get the original", async () => {
  const schema = z.object({ amount: z.number().catch(0), at: z.coerce.date().optional() });
  expect((await failureOf(judged(schema, { amount: "9999" }))).message).toMatch(
    /args.amount is rewritten/,
  );
  expect(await judged(schema, { amount: 1, at: new Date(5) })).toEqual({
    amount: 1,
    at: new Date(5),
  });
});

it("awaits an asynchronous refinement", async () => {
  const schema = z.number().refine(async (n) => n > 0);
  expect(await judged(schema, 1)).toBe(1);
  expect((await failureOf(judged(schema, 0))).failure).toBe("arguments");
  const broken = z.number().refine(() => Promise.reject(new Error("down")));
  expect((await failureOf(judged(broken, 0))).cause.message).toBe("down");
});

it("masks secrets at any depth before anything is kept, while guards see them", async () => {
  const leaky = { name: "leaky", check: ({ args }) => deny(`Wrong: ${args.login.PassWord}`) };
  const marking = policy({ version: 1, secrets: ["tax-id"], rules: [{ id: "all", allow: "*" }] });
  const { gate, log, path } = durable([marking, leaky], {
    identify: () => ({ principal: { id: "u", accessToken: "SECRET-1" } }),
    facts: { t: () => ({ client_secret: { any: "SECRET-2" } }) },
  });
  const schema = z.looseObject({ card: z.string().meta({ secret: true }).nullable() });
  const error = await failureOf(
    gate.wrap(() => {}, { tool: "t", schema })({
      login: { PassWord: "SECRET-3" },
      list: [{ "X-API-Key": "SECRET-4" }, { name: "Authorization", value: "SECRET-5" }],
      card: "SECRET-6",
      headers: [["Cookie", "SECRET-8"]],
      db_pass: "SECRET-9",
      cardPin: "SECRET-10",
      taxId: "SECRET-7",
      max_tokens: 5,
      secretary: "role-1",
    }),
  );
  expect(error.decision.reason).toBe("Wrong: [masked]");
  expect((await log())[0].kept.args).toMatchObject({
    card: "[masked]",
    max_tokens: 5,
    secretary: "role-1",
  });
  await gate.close();
  expect(readFileSync(path, "latin1")).toContain("role-1");
  expect(readFileSync(path, "latin1")).not.toContain("SECRET-");
});

it("erases details from the file, and the log still verifies", async () => {
  const { gate, log, verify, path } = durable([open], {
    identify: (id) => ({ principal: { id } }),
  });
  const wrapped = gate.wrap(() => {}, { tool: "t" });
  for (let i = 0; i < 200; i++)
    await wrapped({ note: i % 2 ? "keep-me" : "forget-me" }, `u${i % 2}`);

  await expect(gate.erase({})).rejects.toThrow(/Say what to erase/);
  await expect(gate.erase({ principal: undefined })).rejects.toThrow(/Say what to erase/);
  expect(await gate.erase({ principal: "u0", before: new Date(0) })).toBe(0);
  expect(await gate.erase({ principal: "u0" })).toBe(100);
  expect(await verify()).toMatchObject({ ok: true, erased: 100 });
  expect((await log()).at(-1).kind).toBe("erasure");
  const bytes = readFileSync(path, "latin1") + readFileSync(`${path}-wal`, "latin1");
  expect(bytes).toContain("keep-me");
  expect(bytes).not.toContain("forget-me");
});

it("does not let a payee's name hide the amount beside it", async () => {
  const { gate, log } = durable();
  const lines = [
    { name: "Acme token", value: 950000 },
    ["AcmeSecret", 5],
    { name: "PIN", value: 1234 },
  ];
  await gate.wrap(() => {}, { tool: "pay" })({ lines });
  expect((await log())[0].kept.args.lines).toEqual([
    ...lines.slice(0, 2),
    { name: "PIN", value: "[masked]" },
  ]);
});

it("does not fill in a null default that the field's own type refuses", async () => {
  const schema = { type: "object", properties: { memo: { type: "string", default: null } } };
  expect(await durable().gate.wrap(() => "ran", { tool: "pay", schema })({})).toBe("ran");
});
