// The console in a real browser, with a real OpenID provider and a real agent run.
import { Agent, run, tool } from "@openai/agents";
import { createLink, listen } from "toolwarden/console";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { bank, manager, open } from "../console/fixtures.ts";
import { flaws, launch } from "../support/browser.ts";
import { signer } from "../support/gate.ts";
import { listen as otherSite } from "../support/loopback.ts";
import { CLIENT, startOidc } from "../support/oidc.ts";
import { ScriptedModel } from "../support/scripted-model.ts";

const staff = (staff_id, roles, org = "acme") => ({ staff_id, access: { roles }, org });
const ACCOUNTS = {
  first: staff("manager-1", ["manager"]),
  second: staff("manager-2", "manager"),
  requester: staff("teller-1", ["manager"]),
  clerk: staff("clerk-1", ["clerk"]),
  outsider: staff("manager-3", ["manager"], "other"),
  tenantless: { staff_id: "manager-4", access: { roles: ["manager", "auditor"] } },
  groupAuditor: { staff_id: "auditor-1", access: { roles: ["auditor", "group"] } },
  unverified: { ...staff("manager-5", []), email: "a@example.com", email_verified: false },
};
const CLAIMS = {
  idClaim: "staff_id",
  rolesClaim: "access.roles",
  tenantClaim: "org",
  allTenantsRole: "group",
};

vi.setConfig({ testTimeout: 180_000 });

let browser;
beforeAll(async () => {
  browser = await launch();
});
afterAll(() => browser?.close());

async function tab(options) {
  const context = await browser.newContext(options);
  onTestFinished(() => context.close());
  context.setDefaultTimeout(20_000);
  return context.newPage();
}

async function serve(store, options) {
  const server = await listen(open(store, options));
  onTestFinished(() => server.close());
  return server.url;
}

async function withOidc(store, claims = CLAIMS) {
  const provider = await startOidc(ACCOUNTS);
  onTestFinished(provider.close);
  const url = await serve(store, { oidc: { issuer: provider.issuer, ...CLIENT, ...claims } });
  provider.register(url);
  async function as(account, path = "/", options = {}) {
    const page = await tab(options);
    await page.goto(url + path);
    await page.getByRole("link", { name: "Sign in" }).click();
    await page.getByLabel("Account").fill(account);
    await press(page, "Log in");
    return page;
  }
  return { url, as };
}

async function byLink(url, person) {
  const page = await tab();
  await page.goto(await createLink({ signer, url, person }));
  await press(page, "Sign in");
  return page;
}

const press = (page, name) =>
  Promise.all([page.waitForEvent("load"), page.getByRole("button", { name }).click()]);
const words = (page) => page.locator("main").innerText();

test("two managers sign in through OIDC and approve, and the waiting agent finishes", async () => {
  const identify = () => ({ principal: { id: "teller-1" }, tenant: "acme" });
  const { gate, store, log, verify } = bank({ identify, approvalWaitMs: 170_000 });
  const { as } = await withOidc(store);
  const first = await as("first");
  expect(await words(first)).toContain("Nothing waits for you");
  expect(await flaws(first)).toEqual([]);

  const pay = vi.fn(() => "paid");
  const parameters = z.object({ amount: z.number() });
  const execute = gate.wrap(pay, { tool: "transfer", schema: parameters });
  const model = new ScriptedModel([{ tool: "transfer", args: { amount: 1500 } }, "Done"]);
  const tools = [tool({ name: "transfer", description: "Pays", parameters, execute })];
  const running = run(new Agent({ name: "payments", model, tools }), "Pay 1500");

  // It appears with no reload, and is opened by keyboard.
  const row = first.getByRole("link", { name: "transfer for teller-1" });
  await row.waitFor();
  expect(await flaws(first)).toEqual([]);
  await row.press("Enter");
  await first.getByLabel("Comment").fill("Checked the invoice");
  expect(await words(first)).toMatch(/Two managers must agree.*four-eyes.*amount\s+1500/s);
  expect(await flaws(first)).toEqual([]);

  // The second manager follows a link to the request, with no JavaScript.
  const second = await as("second", new URL(first.url()).pathname, { javaScriptEnabled: false });
  await press(second, "Approve");
  expect(await words(second)).toContain("Your vote is recorded");
  expect(pay).not.toHaveBeenCalled();

  await first.getByText("1 of 2 approved").waitFor();
  await first.keyboard.type(" twice");
  await press(first, "Approve");
  expect((await running).finalOutput).toBe("Done");
  expect(pay).toHaveBeenCalledTimes(1);
  await first.getByText("Approved and used").waitFor();
  expect(await flaws(first)).toEqual([]);
  expect((await log()).filter(({ kind }) => kind === "vote")).toMatchObject([
    { approver: "manager-2", via: "oidc" },
    { approver: "manager-1", via: "oidc", kept: { comment: "Checked the invoice twice" } },
  ]);
  expect((await verify()).ok).toBe(true);
});

test("the requester, a clerk, another tenant and a stranger get nowhere", async () => {
  const { gate, store, ask } = bank();
  const id = await ask({ to: "acct-77" }, { tenant: "acme" });
  const path = `/requests/${id}`;
  const { url, as } = await withOidc(store);
  const stranger = await tab();
  await stranger.goto(url + path);
  expect(await flaws(stranger)).toEqual([]);
  const tenantless = await as("tenantless", path);
  expect(await words(tenantless)).toContain('no usable "org" claim');
  const people = [
    [stranger, 401],
    [tenantless, 401],
  ];
  for (const name of ["requester", "clerk", "outsider"]) people.push([await as(name), 404]);

  for (const [page, status] of people) {
    for (const place of ["/", "/audit", path]) {
      await page.goto(url + place);
      expect(await page.content()).not.toMatch(/acct-77|transfer/);
    }
    const answer = await page.evaluate(async () => {
      const token = document.querySelector("[name=token]")?.value ?? "";
      const body = new URLSearchParams({ vote: "approve", token });
      return (await fetch(location.href, { method: "POST", body })).status;
    });
    expect(answer).toBe(status);
  }
  expect(await flaws(people.at(-1)[0])).toEqual([]);
  expect((await gate.approvals.get(id)).votes).toEqual([]);
  expect(await words(await as("groupAuditor", "/audit"))).toContain("transfer");
});

test("a sign-in cannot be finished elsewhere, lead away, or rest on an unverified address", async () => {
  const { store } = bank();
  const { url, as } = await withOidc(store);
  const page = await tab();
  await page.goto(`${url}/sign-in?next=//localhost/`);
  await page.getByLabel("Account").fill("first");
  const [callback] = await Promise.all([
    page.waitForRequest(/sign-in\/callback/),
    press(page, "Log in"),
  ]);
  expect(page.url()).toBe(`${url}/`);
  const other = await tab();
  await other.goto(`${url}/sign-in`);
  expect((await other.goto(callback.url())).status()).toBe(403);
  expect(await words(await as("first"))).toContain("Inbox");

  const byEmail = await withOidc(store, { idClaim: "email" });
  expect(await words(await byEmail.as("unverified"))).toContain("email_verified");
});

test("another site can neither post a vote nor frame the page, even with the token", async () => {
  const { gate, store, ask } = bank();
  const id = await ask();
  const url = await serve(store);
  const page = await byLink(url, manager(1));
  const token = await page.locator("[name=token]").inputValue();
  const site = await otherSite((_, response) =>
    response.writeHead(200, { "content-type": "text/html" }).end(
      `<iframe src="${url}/requests/${id}"></iframe><form method="post" action="${url}/requests/${id}">
      <input name="token" value="${token}"><button name="vote" value="approve">Win</button></form>`,
    ),
  );
  onTestFinished(site.close);
  // Another port is the same site to a cookie, so there the cookie is sent.
  for (const host of ["localhost", "127.0.0.1"]) {
    await page.goto(`http://${host}:${site.url.port}/`);
    expect(page.frames()[1].url()).toMatch(/^chrome-error:/);
    await press(page, "Win");
    expect(await words(page)).toContain("Nothing was changed");
  }
  expect((await gate.approvals.get(id)).votes).toEqual([]);
});

test("a link works once, though two have it open", async () => {
  const url = await serve(bank().store);
  const link = await createLink({ signer, url, person: manager(1) });
  const [owner, thief] = [await tab(), await tab()];
  for (const page of [owner, thief]) await page.goto(link);
  expect(await flaws(owner)).toEqual([]);
  for (const page of [owner, thief]) await press(page, "Sign in");
  expect(await words(owner)).toContain("Inbox");
  expect(await words(thief)).toContain("This link is used");
  expect(await flaws(thief)).toEqual([]);
  expect((await thief.goto(url)).status()).toBe(401);
  await press(owner, "Sign out");
  expect((await owner.goto(url)).status()).toBe(401);
});

test("hostile arguments stay text, and a refresh keeps the focus", async () => {
  const { gate, store, ask } = bank();
  const markup = '"></textarea><img src=x onerror=alert(1)><script>alert(1)</script>';
  const args = {
    ...{ a: "5", b: 5, c: 5n, d: new Date(0), e: "p\u0430ypal\u200b\u{e0041}\u00a0.com" },
    ...{ "f\u202e": markup, [markup]: [{ long: "line\n".repeat(300) }], g: "w".repeat(900) },
  };
  const id = await ask(args, { principal: { id: `\u202e${markup}` }, request: markup });
  const page = await byLink(await serve(store), manager(1));
  const complaints = [];
  for (const event of ["dialog", "pageerror", "console"])
    page.on(event, (each) => complaints.push(each));

  await page.locator(".inbox a").focus();
  await gate.approvals.approve(id, { approver: manager(2), comment: `\u2066${markup}` });
  await page.getByText("1 of 2 approved").waitFor();
  for (const isInbox of [true, false]) {
    expect(await page.locator("main img, main script").count()).toBe(0);
    expect((await page.title()) + (await words(page))).not.toMatch(/\p{Cf}/u);
    expect(await flaws(page)).toEqual([]);
    if (isInbox) await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
  }
  const shown = await words(page);
  for (const part of [
    markup,
    "fU+202E",
    "U+200BU+E0041U+00A0",
    "mixed alphabets",
    "5 bigint",
    "1970-01-01 UTC date",
  ]) {
    expect(shown).toContain(part);
  }
  const quotes = await page
    .getByText("5", { exact: true })
    .evaluateAll((all) =>
      all.map((each) => getComputedStyle(each.closest("span"), "::before").content),
    );
  expect(quotes).toEqual(['"\\""', "none", "none"]);
  expect(complaints).toEqual([]);
});
