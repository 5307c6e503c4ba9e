import Database from "better-sqlite3";
import { createSigner, generateKeyPair } from "toolwarden";
import { createConsole, createLink } from "toolwarden/console";
import { expect, onTestFinished, test, vi } from "vitest";
import { signer } from "../support/gate.ts";
import { bank, LOCAL, manager, open, signedIn, visitor } from "./fixtures.ts";

const linkFor = (more = {}) => createLink({ signer, url: LOCAL, person: manager(1), ...more });
const OIDC = { issuer: "https://id.invalid", clientId: "console", idClaim: "sub" };
const SECRET = "s".repeat(32);

function later(hours) {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + hours * 3_600_000 });
  onTestFinished(() => vi.useRealTimers());
}

test("a link survives previews, and signs in one of many who race for it at two instances", async () => {
  const { store, path, ask, verify } = bank();
  await ask();
  const apps = [open(store), open(store)];
  const link = await linkFor();
  for (const app of apps) expect((await visitor(app).get(link)).body).toContain("manager-1");
  const answers = await Promise.all([...apps, ...apps].map((app) => visitor(app).spend(link)));
  expect(answers.map(({ status }) => status).sort()).toEqual([303, 403, 403, 403]);
  expect((await visitor(open(store)).get(link)).status).toBe(403);
  expect((await verify()).ok).toBe(true);

  const db = new Database(path);
  expect(db.prepare("DELETE FROM state WHERE key LIKE 'console/%'").run().changes).toBe(1);
  db.close();
  expect((await visitor(apps[0]).spend(link)).status).toBe(403);
});

test("a link that is altered, late, for elsewhere or by another key signs nobody in", async () => {
  const retired = createSigner(generateKeyPair("example.com/test").privateKey);
  const guest = visitor(open(bank().store, { trustedKeys: [retired.publicKey] }));
  const [mine, theirs] = [await linkFor(), await linkFor({ person: manager(2) })];
  const links = [
    mine.slice(0, -86) + theirs.slice(-86),
    await linkFor({ signer: retired }),
    await linkFor({ url: "https://staging.example.com" }),
    `${LOCAL}/sign-in?link=nonsense`,
  ];
  for (const link of links) expect((await guest.spend(link)).status).toBe(403);
  later(0.26);
  expect((await guest.spend(mine)).status).toBe(403);
  expect((await guest.get("/")).status).toBe(401);
});

test("what a link signs cannot be a signed note", async () => {
  const sign = vi.fn(signer.sign);
  await linkFor({ signer: { ...signer, sign }, person: { id: "a\n1\nb\n" } });
  expect(sign.mock.calls[0][0].toString()).toMatch(/^\0[^\n]+$/);
});

test.each([{ oidc: OIDC }, { authenticate: () => undefined }])(
  "links and their cookies are off with %o",
  async (options) => {
    const { store } = bank();
    const { jar } = await signedIn(open(store, { secret: SECRET }), manager(1));
    const guest = visitor(open(store, { secret: SECRET, ...options }));
    for (const pair of jar) guest.jar.set(...pair);
    expect((await guest.spend(await linkFor())).status).toBe(401);
    expect((await guest.get("/")).status).toBe(401);
  },
);

test("a cookie works where the secret is shared, until sign-out or for eight hours", async () => {
  const { store } = bank();
  const first = await signedIn(open(store, { secret: SECRET }), manager(1));
  const second = await signedIn(open(store, { secret: SECRET }), manager(2));
  const [cookie, other] = [first, second].map(({ jar }) => [...jar][0].join("="));
  const status = async (cookie, secret) =>
    (await visitor(open(store, { secret }), LOCAL, { cookie }).get("/")).status;
  expect([await status(cookie, SECRET), await status(cookie)]).toEqual([200, 401]);
  await first.post("/sign-out");
  expect([await status(cookie, SECRET), await status(other, SECRET)]).toEqual([401, 200]);
  later(8.01);
  expect(await status(other, SECRET)).toBe(401);
});

test("only its own name is served, and under https its cookie is bound to the host", async () => {
  const { store } = bank();
  const origin = "https://ops.example.com";
  const [local, named] = [open(store), open(store, { origin })];
  for (const host of ["rebound.example", "127.0.0.1.example", "a@localhost"]) {
    expect((await visitor(local).get("/", { headers: { host } })).status).toBe(421);
  }
  expect((await visitor(named).get("/")).status).toBe(421);
  const { headers } = await visitor(named, origin).spend(await linkFor({ url: origin }));
  expect(headers.get("set-cookie")).toMatch(/^__Host-.*HttpOnly; Secure; SameSite=Lax/);
  expect(headers.get("cache-control")).toBe("no-store");
  expect(headers.get("content-security-policy")).toMatch(
    /default-src 'none'.*frame-ancestors 'none'/,
  );
});

test("failed attempts are capped for each client, and lock out no good link", async () => {
  const app = open(bank().store, { addressHeader: "x-real-ip" });
  const [noisy, other] = ["a", "b"].map((name) => visitor(app, LOCAL, { "x-real-ip": name }));
  const tries = [];
  for (let i = 0; i < 21; i++) tries.push((await noisy.get("/sign-in?link=x")).status);
  expect(tries).toEqual([...Array(20).fill(403), 429]);
  expect((await other.get("/sign-in?link=x")).status).toBe(403);
  expect((await noisy.spend(await linkFor())).status).toBe(303);
});

test("the host's sign-in works under a base path, and its vote says so", async () => {
  const { store, ask, log } = bank();
  const path = `/ops/requests/${await ask()}`;
  const authenticate = ({ headers }) => JSON.parse(headers.get("x-person") ?? "null");
  const app = open(store, { basePath: "/ops", authenticate });
  const as = (person) => visitor(app, LOCAL, { "x-person": JSON.stringify(person) });
  expect((await visitor(app).get("/ops")).status).toBe(401);
  for (const unfit of [true, { roles: ["manager"] }, manager(1, { tenant: null })]) {
    expect((await as(unfit).get(path)).status).toBe(500);
  }
  const guest = as(manager(1));
  expect((await guest.get("/ops/")).body).toContain(`href="${path}"`);
  await guest.get(path);
  expect((await guest.post(path, { vote: "approve" })).status).toBe(303);
  expect((await log()).at(-1)).toMatchObject({ kind: "vote", approver: "manager-1", via: "host" });
});

test.each([
  [{ origin: "http://ops.example.com" }, /origin must be .* https/],
  [{ origin: "https://example.com/ops" }, /no path/],
  [{ basePath: "ops/" }, /basePath must be/],
  [{ secret: "short" }, /at least 32/],
  [{ oidc: { ...OIDC, idClaim: undefined } }, /oidc.idClaim must be/],
  [{ oidc: { ...OIDC, issuer: "http://id.example.com" } }, /oidc.issuer must be/],
  [{ oidc: { ...OIDC, tenantclaim: "org" } }, /no option "tenantclaim"/],
  [{ oidc: OIDC, authenticate() {} }, /either oidc or authenticate/],
  [{ signer: undefined }, /needs a signer/],
])("%j is refused at once", (options, why) => {
  expect(() => createConsole({ store: bank().store, signer, ...options })).toThrow(why);
});
