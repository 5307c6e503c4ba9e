import { inspect } from "node:util";
import { guard } from "toolwarden";
import { jwtScope } from "toolwarden/asap";
import { asapToolsForOpenAIAgentsSync, findToolwardenError } from "toolwarden/openai-agents";
import { expect, test, vi } from "vitest";
import { failureOf, serve } from "../asap/fixtures.ts";
import { enrolled } from "../asap/identity-fixtures.ts";
import { durable } from "../support/gate.ts";
import { sendJson } from "../support/loopback.ts";
import { newKey, signToken } from "../support/provider/identity.ts";
import { pay, play } from "./fixtures.ts";

const key = await newKey();
const audience = "urn:asap:agent:pay";
const now = () => Math.floor(Date.now() / 1000);
const token = (claims = {}, by = key) =>
  signToken(by, "agent+jwt", { aud: audience, exp: now() + 60, ...claims });

/** Tools for a server that answers with these statuses, and a client that signs these tokens. */
async function stage(tokens, statuses = []) {
  const server = await serve((_, response) =>
    sendJson(response, statuses.shift() ?? 200, {}, { "retry-after": "0" }),
  );
  const queue = [...tokens];
  const client = {
    provider: server.url,
    capabilities: ["transfer"],
    agentJwt: () => queue.shift(),
  };
  const { gate, log } = durable([jwtScope({ audience, keys: [key.jwk] })]);
  const sent = () => server.requests.map(({ headers }) => headers.authorization.slice(7));
  return { tools: asapToolsForOpenAIAgentsSync(client, { gate }), sent, log };
}

test("by default the audience is the manifest's id, fetched once", async () => {
  const { identity, provider, requestsTo } = await enrolled();
  const gate = guard([jwtScope({ keys: [identity.publicKey] })]);
  const echo = { tool: "echo", args: {} };
  await play(asapToolsForOpenAIAgentsSync(identity, { gate }), [[echo, echo], echo]);
  expect(provider.executions).toHaveLength(3);
  expect(requestsTo("manifest")).toHaveLength(2); // One was the identity's.

  const client = { ...identity, agentJwt: token };
  const tools = asapToolsForOpenAIAgentsSync(client, { gate: guard([jwtScope()]) });
  await expect(play(tools, [echo])).rejects.toThrow(/another audience/);
});

test.each([
  ["time", () => token({ exp: now() })],
  ["time", () => token({ exp: undefined })],
  ["time", () => token({ nbf: now() + 600 })],
  ["audience", () => token({ aud: [`${audience}-2`] })],
  ["capability", () => token({ capabilities: ["echo"] })],
  ["capability", () => token({ capabilities: "transfer" })],
  ["signature", async () => token({}, await newKey())],
  ["format", () => "an-opaque-token-of-some-length"],
])("a token that breaks the rule %s is not sent, shown or kept (%#)", async (rule, make) => {
  const bad = await make();
  const { tools, sent, log } = await stage([bad]);
  const error = findToolwardenError(await failureOf(play(tools, [pay(1)])));
  expect(error.decision.receipt.verdicts).toMatchObject([{ effect: "deny", rules: [rule] }]);
  expect(sent()).toEqual([]);
  expect(inspect([error, await log()], { depth: 20 })).not.toContain(bad);
});

test("the tokens that were checked are the ones sent, on a retry too", async () => {
  const tokens = [await token({ jti: "1", capabilities: ["transfer"] }), await token({ jti: "2" })];
  const { tools, sent } = await stage(tokens, [429]);
  await play(tools, [pay(1)]);
  expect(sent()).toEqual(tokens);
});

test("a bad token on a retry is denied, and the call never started", async () => {
  const tokens = [await token(), await token({ aud: "urn:other" })];
  const { tools, sent, log } = await stage(tokens, [429]);
  await expect(play(tools, [pay(1)])).rejects.toThrow(/another audience/);
  expect(sent()).toEqual(tokens.slice(0, 1));
  const story = (await log()).map(({ effect, status }) => effect ?? status);
  expect(story).toEqual(["allow", "deny", "not-started"]);
});

test("a token goes only where it is scoped; handoffs need no capability; other tools pass", async () => {
  const provider = "https://pay.example/v1/";
  const gate = guard([jwtScope({ audience: { "https://pay.example/v1": audience } })]);
  const issue = vi.fn(() => token({ capabilities: [] }));
  const attempt = (target, scope) =>
    gate.bind({ tool: "t", ...target }).run({}, { credential: { scope, issue } }, () => "ran");

  expect(await attempt({}, provider)).toBe("ran");
  expect(issue).not.toHaveBeenCalled();
  expect(await attempt({ provider }, "https://pay.example/v1")).toBe("ran");
  const other = "https://pay.example/v2";
  await expect(attempt({ provider }, other)).rejects.toThrow(/scoped to another/);
  await expect(attempt({ provider: other }, other)).rejects.toThrow(/no audience set/);
});

test.each([{ keys: [] }, { keys: ["x"] }, { audience: 7 }, { audience: "" }, { key: [] }])(
  "the options %o are refused",
  (options) => expect(() => jwtScope(options)).toThrow(TypeError),
);
