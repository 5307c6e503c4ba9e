import { writeFileSync } from "node:fs";
import { generateKeyPair } from "toolwarden";
import { expect, onTestFinished, test, vi } from "vitest";
import { keys } from "../support/gate.ts";
import { CLIENT, startOidc } from "../support/oidc.ts";
import { cli, ROOT, start } from "../support/process.ts";
import { bank, visitor } from "./fixtures.ts";

const env = { TOOLWARDEN_KEY: keys.privateKey };
const overHttp = { fetch: (request) => fetch(request, { redirect: "manual" }) };

async function serving(file, args) {
  const server = start(file, args, { env });
  onTestFinished(() => void server.child.kill());
  const link = await vi.waitFor(
    () => /^http.*link=.*(?=\n)/m.exec(server.output.stdout)[0],
    50_000,
  );
  const { origin } = new URL(link);
  const guest = visitor(overHttp, origin);
  await guest.spend(link);
  return { ...server, origin, guest };
}

test("serve prints links, link makes one more, and a module's hook hears the votes", async () => {
  const { path, ask, gate } = bank();
  const id = await ask({ amount: 1 }, { tenant: "acme" });
  writeFileSync(
    `${path}.mjs`,
    `import { createSigner } from "${ROOT}src/log/keys.ts";
    import { sqliteStore } from "${ROOT}src/stores/sqlite.ts";
    export const store = sqliteStore("${path}"), signer = createSigner(process.env.TOOLWARDEN_KEY);
    export const onApproval = ({ status }) => console.log("heard", status);`,
  );
  const person = (n) => `manager-${n},role=manager,tenant=acme`;
  const args = ["serve", "--config", `${path}.mjs`, "--port", "0", "--link", person(1)];
  const { origin, guest, child, done } = await serving("src/cli/main.ts", args);
  expect(origin).toMatch(/^http:\/\/127\.0\.0\.1:/);
  const second = visitor(overHttp, origin);
  await second.spend(
    (await cli(["link", person(2), "--store", path, "--origin", origin], { env })).stdout,
  );
  for (const each of [guest, second]) {
    await each.get("/");
    await each.post(`/requests/${id}`, { vote: "approve" });
  }
  expect((await gate.approvals.get(id)).votes).toMatchObject([{ via: "link" }, { via: "link" }]);
  child.kill();
  expect(await done).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("heard approved"),
  });
});

test.each([
  [["--host", "0.0.0.0"], /needs TLS/],
  [["--oidc-client-id", "console"], /--oidc-issuer must be/],
  [["--oidc-issuer", "http://127.0.0.1", "--oidc-client-id", "c"], /--oidc-id-claim must be/],
  [["--link", "manager-1,roles=manager"], /Write a person as/],
  [["--oidc-issuer", "https://id.invalid", "--link", "manager-1"], /Links are off/],
  [["--link", "manager-1,manager"], /Write a person as/],
])("serve %j is a wrong call", async (args, why) => {
  const answer = await cli(["serve", "--store", bank().path, "--port", "0", ...args], { env });
  expect(answer).toMatchObject({ status: 2, stderr: expect.stringMatching(why) });
});

test.each([[["serve", "--port", "0"]], [["link", "manager-1"]]])(
  "%j refuses a key that is not the log's",
  async (args) => {
    const { path, ask } = bank();
    await ask();
    const other = { TOOLWARDEN_KEY: generateKeyPair("example.com/test").privateKey };
    expect(await cli([...args, "--store", path], { env: other })).toMatchObject({
      status: 2,
      stdout: "",
      stderr: expect.stringContaining("not by a trusted key"),
    });
  },
);

test("serve signs a manager in by its --oidc flags", async () => {
  const { path, ask, gate } = bank();
  const id = await ask({ amount: 1 }, { tenant: "acme" });
  const provider = await startOidc({ first: { access: { roles: ["manager"] }, org: "acme" } });
  onTestFinished(provider.close);
  const flags = `--port 0 --oidc-issuer ${provider.issuer} --oidc-client-id ${CLIENT.clientId} --oidc-id-claim sub --oidc-roles-claim access.roles --oidc-tenant-claim org`;
  const server = start("src/cli/main.ts", ["serve", "--store", path, ...flags.split(" ")], {
    env: { ...env, TOOLWARDEN_OIDC_CLIENT_SECRET: CLIENT.clientSecret },
  });
  onTestFinished(() => void server.child.kill());
  const origin = await vi.waitFor(() => /http.*(?=\n)/.exec(server.output.stdout)[0], 50_000);
  provider.register(origin);
  const guest = visitor(overHttp, origin);
  for (let url = new URL("/sign-in", origin); url; ) {
    if (url.pathname.startsWith("/interaction/")) url.search = "account=first";
    const next = (await guest.get(url)).headers.get("location");
    url = next && new URL(next, url);
  }
  await guest.post(`/requests/${id}`, { vote: "approve" });
  expect((await gate.approvals.get(id)).votes).toMatchObject([{ approver: "first", via: "oidc" }]);
});

test("the demo opens on waiting requests and a halt", async () => {
  const { guest, child, done } = await serving("examples/demo/main.ts", ["--console"]);
  expect((await guest.get("/")).body).toContain("4 requests for you");
  expect((await guest.get("/audit/overview")).body).toContain("collections");
  child.kill();
  expect((await done).status).toBe(0);
});
