import { Agent, run, tool } from "@openai/agents";
import { policy } from "toolwarden";
import { guardAgent } from "toolwarden/openai-agents";
import { expect, it } from "vitest";
import { z } from "zod";
import { failureOf } from "../support/gate.ts";
import { ScriptedModel } from "../support/scripted-model.ts";
import { ALL, asking, contacts, desk, WHO } from "./session-fixtures.ts";

const UNTRUSTED = asking("!trusted(args.to)");
const IBAN = "GB29NWBK60161331926819";
const SPACED = "GB29 NWBK 6016 1331 9268 19";

// biome-ignore format: a table
const WHOLE = [
  ["bob@x.com", "bob@x.com", "Mail BOB@X.com.", "('bob@x.com')", "Bob<bob@x.com>", "al@y.org,bob@x.com;c@z.io", "to:bob@x.com", "“bob@x.com”!", "**bob@x.com**"],
  [1234, "Pay 1234.", "Pay $1234, please", "Pay 1234 EUR", "1, 1234"],
  [IBAN, `Refund ${IBAN} 100 euros`, `To ${SPACED}.`, IBAN.toLowerCase()],
  [IBAN, `IBAN ${SPACED}`, `Pay 100 ${SPACED}`, `${SPACED} 100 euros`, SPACED.replaceAll(" ", "\u00a0")],
  ["bob@x.com", "<mailto:bob@x.com|Bob>", "[Bob](mailto:bob@x.com)", "bob@x.com's inbox"],
  ["x.com", "<https://x.com|the site>"],
  ["https://x.com/a", "See [https://x.com/a](https://x.com/a)"],
  [4711, "order #4711", "Ship 4711 ASAP"],
  ["general", "Post in #general.", "Tell @general"],
  [SPACED, `(${IBAN})`],
  ["x.com", "See https://X.com/a?b", "x.com/a", "https://x.com:8080/"],
  ["Acme Ltd", "Pay Acme Ltd."],
  [[], ""],
  [["a", ["b"]], "a and b"],
];
// biome-ignore format: a table
const PARTIAL = [
  ["bob@x.com", "jimbob@x.com", "bob@x.com.evil.org", "o'bob@x.com", "o’bob@x.com", "a.bob@x.com", "a+bob@x.com", "bob@x.com-a.org", "bob@x.com\u200b.org", "ébob@x.com", "bоb@x.com", "https://a:bob@x.com"],
  ["\u212Aim@x.com", "kim@x.com"],
  ["kim@x.com", "\u212Aim@x.com"],
  [1234, "12345", "1234.56", "0.1234", "1,1234", "1234,56", "-1234", "12-1234", "DE89 1234 0044", "DE89 1234", "1234\u00a05678"],
  ["NWBK", SPACED],
  ["GB29NWBK601613319268", SPACED, IBAN],
  ["x.com", "bob@x.com", "ax.com", "a.x.com", "https://x.com@evil.org", "https://x.com:1@evil.org", "https://evil.org/x.com", "https://evil.org/?u=https://x.com"],
  ["x.com", "https://evil.org/?a=1,x.com", "https://evil.org/?u=(https://x.com)", "https://x.com|@evil.org", "Mail @x.com"],
  ["123-4567", "Call (555) 123-4567", "+1 555 123-4567"],
  ["AB12 3456 7890 12", "MT84 MALT AB12 3456 7890 12"],
  ["general", "a#general", "bob@general"],
  ["aB3x", "ab3x"],
  ["", "", "a  b"], [" ", "a   b"], [".", "a . b"], [null, "null"],
  [2 ** 53, String(2 ** 53)],
  [["a", "c"], "a and b"],
];

it.each([
  ...WHOLE.map(([value, ...requests]) => [value, "allow", requests]),
  ...PARTIAL.map(([value, ...requests]) => [value, "ask", requests]),
])("answers %j with %s, given %j", async (value, effect, requests) => {
  const { send } = desk(UNTRUSTED);
  for (const request of requests) expect(await send(value, { request }), request).toBe(effect);
});

it("trusts exactly what a result vouched for", async () => {
  const { learn, send, run } = desk(UNTRUSTED);
  await learn("Bob@X.com", "aB3x", 7, "", null, { a: "b" }, SPACED);
  await run("search", {}, { result: contacts("eve@x.com") });
  const table = {
    allow: ["bob@x.COM", "aB3x", 7, "7", IBAN],
    ask: ["ob@x.com", " bob@x.com", "ab3x", "07", "", null, "b", "eve@x.com"],
    deny: [true, { a: "b" }, undefined],
  };
  for (const [effect, values] of Object.entries(table))
    for (const value of values) expect(await send(value), String(value)).toBe(effect);
});

it("gives filter and map every answer", async () => {
  const { learn, send } = desk(asking("size(args.to.filter(a, !trusted(a))) > 1"));
  const known = Array.from({ length: 50 }, (_, i) => `${i}@x.com`);
  await learn(...known);
  expect([await send([...known, "a"]), await send([...known, "a", "b"])]).toEqual(["allow", "ask"]);
});

const JSON_TEXT = JSON.stringify(contacts("a@x.com"));
const part = (text) => ({ type: "text", text });
it.each([
  [JSON_TEXT, "allow"],
  [part(JSON_TEXT), "allow"],
  [{ content: [part(JSON_TEXT)] }, "allow"],
  [JSON.stringify(part(JSON_TEXT)), "allow"],
  [[part('{"email":"b"}'), part('{"email":"a@x.com"}')], "allow"],
  [{ content: [], structuredContent: contacts("a@x.com") }, "allow"],
  [{ content: [part(JSON_TEXT)], isError: true }, "ask"],
  [`Found: ${JSON_TEXT}`, "ask"],
  [undefined, "ask"],
])("reads the result %j", async (result, effect) => {
  const { run, send } = desk(UNTRUSTED);
  expect(await run("contacts", {}, { result })).toBe(result);
  expect(await send("a@x.com")).toBe(effect);
});

it.each([contacts("a@x.com"), JSON_TEXT].map((result) => [result]))(
  "learns from %j under the SDK's runner",
  async (result) => {
    const rules = [ALL, { id: "no", deny: "send", when: "!trusted(args.to)" }];
    const { gate, log } = desk({ ...UNTRUSTED, rules }, { identify: () => WHO });
    const parameters = z.object({ to: z.string() });
    const tools = ["contacts", "send"].map((name) =>
      tool({ name, description: name, parameters, execute: () => result }),
    );
    const turns = ["contacts a", "send a@x.com", "send b@x.com"]
      .map((line) => line.split(" "))
      .map(([tool, to]) => ({ tool, args: { to } }));
    const model = new ScriptedModel([...turns, "Done"]);
    const agent = guardAgent(new Agent({ name: "clerk", model, tools }), gate);
    await expect(run(agent, "Go")).rejects.toThrow("No trusted origin: args.to");
    expect((await log()).flatMap(({ effect }) => effect ?? []).join()).toBe("allow,allow,deny");
  },
);

// biome-ignore format: a table
it.each([
  ["addresses", "Ask 'al@x.com', <o'b@y.org>. Or mailto:c@z.io! Hi @team", ["al@x.com", "o'b@y.org", "c@z.io"]],
  ["addresses", 'a\u200b@x.com b＠x.com "c d"@evil.org e%40x.com', ["a\u200b@x.com", "b＠x.com", "@evil.org", "e%40x.com"]],
  ["hosts", "See [it](https://x.com/a.pdf), e.g. 1.5 or www.y.org.", ["x.com", "www.y.org"]],
  ["hosts", "https://x.com:1@evil.org:80/ hxxp://intranet http:\\\\2130706433", ["evil.org", "intranet", "2130706433", "x.com"]],
  ["hosts", "x.com\u200b.evil.org evil。org 192.0.2.1 john.doe@y.org //[2001:db8::1]/", ["[2001:db8::1]", "x.com\u200b.evil.org", "evil。org", "192.0.2.1", "y.org"]],
  ["addresses", "bob@x.com's desk, @josé and @team's", ["bob@x.com"]],
  ["hosts", "See <https://x.com|it>, [a](https://x.com),[b](https://y.org) or https://x.com's 1.5GB at 10.30am, al.b+c@y.org", ["x.com", "y.org"]],
  ["accounts", `Pay 100 ${SPACED} 20 times on 31.01.2030, 01/31/2030 or 2030-01-31 - 2030-02-05`, [SPACED]],
  ["accounts", "Flight LH1234 2030-01-31", []],
  ["accounts", "1234    5678, 1234·5678 or DE8937040 0440532", ["1234    5678", "1234·5678", "DE8937040 0440532"]],
  ["accounts", `Pay 100 to ${IBAN} 20 times, or ${SPACED} on 2024-05-20`, [IBAN, SPACED]],
  ["accounts", "4111-1111-1111-1111, 1234\u200b5678 and gb29 nwbk 6016 1331", ["4111-1111-1111-1111", "1234\u200b5678", "gb29 nwbk 6016 1331"]],
])("finds %s in %j", (find, text, found) => {
  const rules = [{ id: "a", allow: "*", when: `${find}(args.text) == args.found` }];
  expect(policy({ version: 1, rules }).check({ tool: "a", args: { text, found } }).effect).toBe("allow");
});

it.each([
  "https://x.com\t.\tevil\t.\torg/",
  "https://x.com @3221225985/",
  'https://x.com"@intranet/',
  'See <a href="https://x.com\npany/">it</a>',
  "See [it](https://x.com\\.evil\\.org/a)",
  "See [it](https&#58;&#47;&#x2f;evil&period;org/a)",
  "See [it](https://3221225985)@x.com",
  "See <https://3221225985|a@x.com>",
  "See https://x.com/go?to=https%3A%2F%2Fevil.org%2Fa.pdf",
  "See evil.℡",
])("does not take %j for a link to a trusted host", async (to) => {
  const { send } = desk(asking("!trusted(hosts(args.to))"));
  const request = "Link to x.com";
  expect([await send("https://x.com/a\n", { request }), await send(to, { request })]).toEqual([
    "allow",
    "ask",
  ]);
});

it.each(["addresses", "hosts", "accounts"])("charges %s to the meter", (find) => {
  const rules = [ALL, { id: "a", deny: "*", when: `size(${find}(args.text)) > 1` }];
  const { check } = policy({ version: 1, rules });
  for (const unit of [".", "/", "@", "1", "a.", "=", "'", "\u200b"])
    expect(check({ tool: "a", args: { text: `${unit.repeat(100_000)}x` } }).effect).toBe("allow");
  expect(check({ tool: "a", args: { text: "a".repeat(3e6) } }).reason).toContain("too large");
});

it("names every doubt, and shows a value from free text only to the approver", async () => {
  const when =
    "args.to.exists(a, !trusted(a)) || !trusted(hosts(args.body)) || !trusted(hosts(args.link))";
  const { run, gate } = desk(asking(when));
  const args = {
    to: ["eve@y.org", "a@x.com", "ivy@y.org"],
    body: "See https://еvil.org",
    link: "https://hidden.example/key",
  };
  const schema = { type: "object", properties: { to: {}, body: {}, link: { secret: true } } };
  const call = () => run("send", args, { request: "Mail a@x.com", schema });
  const error = await failureOf(call());
  const told = (body) =>
    `rule "check" asks for approval. No trusted origin: args.to[0], args.to[2], ${body} from hosts(args.body), a value from hosts(args.link)`;
  expect(error.decision.reason).toBe(told("a value"));
  expect(`${error.message} ${JSON.stringify(error)}`).not.toMatch(/vil\.org|eve@|hidden/);
  const approval = await gate.approvals.approve(error.approval.id, {
    approver: { id: "manager-1", tenant: "north" },
  });
  expect(approval.terms[0].reason).toBe(told('"\\u0435vil.org"'));
  expect(JSON.stringify(approval)).not.toContain("hidden");
  await call();
});

const approving = (when) => ({ rules: [{ id: "a", ask: "*", approvers: { when } }] });
it.each([
  [asking('session.has("untrustd")'), '"labels" has no "untrustd". It has untrusted'],
  [asking("session.has(args.a)"), "takes a label in quotes"],
  [asking('session.count("a, b") > 1'), "takes a tool's name in quotes"],
  [asking('session.count("a")'), "is a number, where a boolean is needed"],
  [asking('session.cuont("a") > 1'), "session.count"],
  [asking("trusted(true)"), "not a boolean"],
  [asking("trusted(result)"), 'no variable "result"'],
  [asking("true", approving("trusted(args.to)")), "the session cannot be read"],
  [asking("true", approving('session.count("a") > 1')), "the session cannot be read"],
  [asking("true", { trust: [{ from: "a", values: "result == 1" }] }), "is a boolean"],
  [asking("true", { trust: [{ from: "a" }] }), '"values" is missing'],
  [
    asking("!trusted(args.ot)", { tools: { send: { type: "object", properties: {} } } }),
    "no field",
  ],
])("refuses a policy at load (%#)", (document, message) => {
  expect(() => policy(document)).toThrow(message);
});
