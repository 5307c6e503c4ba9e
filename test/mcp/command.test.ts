import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { sqliteStore } from "toolwarden/sqlite";
import { expect, onTestFinished, test } from "vitest";
import { keys, readLog, scratch } from "../support/gate.ts";
import { cli, ROOT, start } from "../support/process.ts";
import { connect, refusalOf, storyOf } from "./fixtures.ts";

const EXAMPLE = `${ROOT}examples/mcp/filesystem.yaml`;
const FILESYSTEM = `${ROOT}node_modules/@modelcontextprotocol/server-filesystem/dist/index.js`;

function site(policy = readFileSync(EXAMPLE, "utf8")) {
  const cwd = realpathSync(scratch());
  const data = join(cwd, "data");
  for (const name of ["out", "out-evil"]) mkdirSync(join(data, name), { recursive: true });
  writeFileSync(join(cwd, "policy.yaml"), policy.replaceAll("/data", data));
  const env = { TOOLWARDEN_KEY: keys.privateKey, TOOLWARDEN_STORE: "warden.db", KEPT: "yes" };
  const proxy = (server, flags = []) => {
    const args = ["mcp", "--policy", "policy.yaml", ...flags, "--", process.execPath, ...server];
    const running = start("src/cli/main.ts", args, { cwd, env });
    onTestFinished(() => void running.child.kill());
    return running;
  };
  return {
    data,
    proxy,
    run: (line) => cli(line.split(" "), { cwd, env }),
    async filesystem(...flags) {
      const running = proxy([FILESYSTEM, data], flags);
      const bytes = running.child.stdout.map((text) => Buffer.from(text));
      const client = await connect(new StdioServerTransport(bytes, running.child.stdin));
      return {
        ...running,
        client,
        call: (name, args) => client.callTool({ name, arguments: args }),
      };
    },
    async log() {
      const store = sqliteStore(join(cwd, "warden.db"), { readOnly: true });
      return readLog(store).finally(() => store.close());
    },
  };
}

test("the example guards the real filesystem server", async () => {
  const { data, filesystem, run, log } = site();
  writeFileSync(`${data}/notes.txt`, "hello");
  const { call, child, done } = await filesystem("--console-url", "https://warden.example/");
  expect((await call("read_text_file", { path: `${data}/notes.txt` })).content[0].text).toBe(
    "hello",
  );

  const write = (path) => call("write_file", { path, content: "x" });
  const outside = ["a", "out/../a", "out-evil/a", "out/../out-evil/a", "out/./../a"];
  for (const path of [...outside.map((each) => `${data}/${each}`), "a", "out/../a"]) {
    expect(refusalOf(await write(path)).code).toBe("TOOL_DENIED");
  }
  expect((await write(`${data}/out/a`)).isError).toBeUndefined();
  expect(readdirSync(data, { recursive: true }).sort().join()).toBe("notes.txt,out,out-evil,out/a");

  const move = () => call("move_file", { source: `${data}/out/a`, destination: `${data}/out/b` });
  const held = await move();
  const { id } = refusalOf(held).approval;
  expect(held.content[0].text).toMatch(`https://warden.example/requests/${id}`);
  expect(readdirSync(`${data}/out`)).toEqual(["a"]);
  expect((await run(`approvals approve ${id} --approver owner-1 --role owner`)).status).toBe(0);
  await move();
  expect(readdirSync(`${data}/out`)).toEqual(["b"]);
  await call("read_text_file", { path: `${data}/out/a` });

  child.stdin.end();
  expect((await done).status).toBe(0);
  expect(storyOf(await log())).toEqual([
    ...["allow read_text_file", "ran", ...Array(7).fill("deny write_file")],
    ...["allow write_file", "ran", "ask move_file", "vote", "allow move_file", "ran"],
    ...["allow read_text_file", "failed"],
  ]);

  expect(await cli(["check", EXAMPLE])).toMatchObject({ status: 0 });
});

test("with --wait a call blocks for its vote; a link is not seen, as the docs say", async () => {
  const { data, filesystem, run, log } = site();
  const { call } = await filesystem("--wait", "1m");
  symlinkSync(`${data}/out-evil`, `${data}/out/link`);
  await call("write_file", { path: `${data}/out/link/a`, content: "x" });
  expect(existsSync(`${data}/out-evil/a`)).toBe(true);

  writeFileSync(`${data}/out/a`, "x");
  const moved = call("move_file", { source: `${data}/out/a`, destination: `${data}/out/b` });
  await expect.poll(async () => (await log()).at(-1).effect, { timeout: 8000 }).toBe("ask");
  await run(`approvals approve ${(await log()).at(-1).approval} --approver owner-1 --role owner`);
  expect((await moved).isError).toBeUndefined();
  expect(existsSync(`${data}/out/b`)).toBe(true);
});

test("flags give the identity, a connection is a session, and dead tools are hidden", async () => {
  const { filesystem, log } = site(`version: 1
rules:
  - { id: staff, allow: "list_*", when: '"staff" in principal.roles' }
  - { id: never, deny: "list_directory*" }
  - { id: once, deny: "list_*", when: 'session.count("list_*") >= 1', reason: Once is enough }
  - { id: grants-nothing, ask: move_file }`);
  const flags = "--principal teller-1 --role staff --tenant north --tell-denials".split(" ");
  for (const { client, call } of await Promise.all([filesystem(...flags), filesystem(...flags)])) {
    const [{ name }, ...others] = (await client.listTools()).tools;
    expect([name, others]).toEqual(["list_allowed_directories", []]);
    expect((await call(name)).isError).toBeUndefined();
    expect((await call(name)).content[0].text).toContain("Once is enough");
  }
  expect((await log())[0]).toMatchObject({ principal: "teller-1", tenant: "north" });
});

const CALL = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"list_all"}}\n';
const onCall = (act) => [
  "-e",
  `require("readline").createInterface(process.stdin).on("line", (line) => {
    const { id, method } = JSON.parse(line);
    if (method === "tools/list") console.log(JSON.stringify({ id, result: { tools: [] } }));
    else { ${act} }
  })`,
];

test("the child gets the environment but for ours, and its exit ends the proxy", async () => {
  const { proxy, log } = site();
  const { child, done } = proxy(
    onCall("console.error(JSON.stringify(process.env)); process.exit(3)"),
  );
  child.stdin.write(CALL);
  const { status, stdout, stderr } = await done;
  expect([status, JSON.parse(stdout).error.code]).toEqual([3, -32603]);
  expect(stderr).toContain('"KEPT":"yes"');
  expect(stderr).not.toMatch(/TOOLWARDEN_|PRIVATE/);
  expect(storyOf(await log())).toEqual(["allow list_all", "failed"]);
});

test.each([
  ["stdin ends", (child) => child.stdin.end()],
  ["the proxy is told to stop", (child) => child.kill("SIGTERM")],
])("a child that will not go is ended when %s", async (_when, end) => {
  const { proxy, log } = site();
  const stay =
    'process.on("SIGTERM", () => {}); setTimeout(() => {}, 50000); console.error("busy")';
  const { child, output, done } = proxy(onCall(stay));
  child.stdin.write(CALL);
  await expect.poll(() => output.stderr, { timeout: 30_000 }).toContain("busy");
  end(child);
  expect((await done).status).toBe(137);
  expect(storyOf(await log())).toEqual(["allow list_all", "failed"]);
});

test.each([
  [[], "Give --store"],
  [["--store", "warden.db"], "signing key is missing"],
  [["--console-url", "javascript:alert(1)"], "http or https"],
  [["--store", "warden.db"], 'Cannot start "./absent"', { TOOLWARDEN_KEY: keys.privateKey }],
])("%j is refused on stderr: %s", async (flags, why, env) => {
  const args = ["mcp", "--policy", EXAMPLE, ...flags, "--", "./absent"];
  const answer = { status: 2, stdout: "", stderr: expect.stringContaining(why) };
  expect(await cli(args, { cwd: scratch(), env })).toEqual(answer);
});
