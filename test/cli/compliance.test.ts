import { expect, it, onTestFinished } from "vitest";
import { provide, transfer } from "../asap/fixtures.ts";
import { listen, sendJson } from "../support/loopback.ts";
import { cli } from "../support/process.ts";

const echo = { name: "echo", description: "Echoes" };
const resultsOf = ({ stdout }) =>
  Object.fromEntries(JSON.parse(stdout).checks.map(({ check, result }) => [check, result]));

it("passes a sound provider, and only reads", async () => {
  const provider = await provide({ capabilities: [transfer, echo] });
  const { status, stdout } = await cli(["compliance", provider.url.href]);
  expect(stdout).toMatch(/^PASS +tool for transfer +strict parameters$/m);
  expect(stdout).toMatch(/^SKIP +execute/m);
  expect(status).toBe(0);
  expect(new Set(provider.requests.map(({ method }) => method))).toEqual(new Set(["GET"]));
});

it("executes only the capability that is called safe", async () => {
  const provider = await provide({ capabilities: [transfer, echo] });
  const token = await (await provider.enroll(["transfer", "echo"])).agentJwt();
  const args = [
    "compliance",
    provider.url.href,
    "--execute",
    "echo",
    "--args",
    '{"a":1}',
    "--json",
  ];
  const output = await cli(args, { env: { TOOLWARDEN_AGENT_JWT: token } });
  expect(resultsOf(output)).toMatchObject({ execute: "pass", "replayed token refused": "pass" });
  expect(provider.executions).toMatchObject([{ capability: "echo", arguments: { a: 1 } }]);
  expect(output.stdout).not.toContain(token);
});

it("fails a provider that clashes, has a broken schema and accepts anything", async () => {
  const capabilities = ["a-b", "a_b", "bad\u001b[2J"].map((name) => ({ name, description: "" }));
  const server = await listen(({ url }, response) => {
    const input_schema = url.includes("bad") ? { type: "string" } : undefined;
    sendJson(response, 200, { ...echo, capabilities, input_schema });
  });
  onTestFinished(() => server.close());
  const args = ["compliance", server.url.href, "--execute", "a-b", "--agent-jwt", "a.b.c"];
  expect(resultsOf(await cli([...args, "--json"]))).toMatchObject({
    manifest: "fail",
    "tool names": "fail",
    "tool for a-b": "pass",
    "tool for bad\u001b[2J": "fail",
    "unknown capability refused": "fail",
    "execute without a token refused": "fail",
    "replayed token refused": "fail",
  });
  const { status, stdout } = await cli(args);
  expect([status, stdout.includes("\u001b")]).toEqual([1, false]);
});

it("takes a bad URL for a wrong call", async () => {
  expect(await cli(["compliance", "pay.example"])).toMatchObject({ status: 2, stdout: "" });
});
