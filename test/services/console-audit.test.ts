import { readFileSync } from "node:fs";
import Database from "better-sqlite3";
import { verifyReceipt } from "toolwarden";
import { postgresStore } from "toolwarden/postgres";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { listen } from "../../src/console/listen.ts";
import { ALL, company, visit } from "../console/audit-fixtures.ts";
import { flaws, launch } from "../support/browser.ts";
import { keys } from "../support/gate.ts";
import { startPostgres } from "../support/postgres.ts";

const HOSTILE = `"><img src=x onerror=alert(1)><script>alert(1)</script>\u202e${"w".repeat(300)}`;
const browser = await launch();
afterAll(() => browser.close());

async function open(store) {
  const { site } = visit(store, {
    basePath: "/ops",
    authenticate: () => ({ ...ALL, roles: ["auditor", "manager"], tenant: HOSTILE }),
  });
  const server = await listen(site);
  const page = await (await browser.newContext()).newPage();
  onTestFinished(() => page.context().close().then(server.close));
  const complaints = [];
  page.on(
    "console",
    (entry) => /Content Security/.test(entry.text()) && complaints.push(entry.text()),
  );
  page.on("dialog", (dialog) => complaints.push(dialog.message()) && dialog.dismiss());
  const check = async (path) => {
    await page.goto(`${server.url}/ops${path}`);
    await page.evaluate(
      "document.querySelectorAll('details').forEach((each) => { each.open = true })",
    );
    expect(await page.locator("main :is(img, script)").count(), path).toBe(0);
    expect([...complaints, ...(await flaws(page))], path).toEqual([]);
    return page.locator("main").innerText();
  };
  return { page, check, url: `${server.url}/ops` };
}

it("takes an auditor from the overview to a proof, on PostgreSQL", async () => {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  const { store, call, approved } = company(postgresStore(postgres.url));
  await approved({ ref: "TX-7" }, "north");
  await call("pay", { amount: 950, to: "x" }, "north");
  await call("pay", { amount: 850, to: "x" }, "north");
  const { page, url } = await open(store);

  await page.goto(`${url}/audit/overview`);
  await page.getByRole("button", { name: "Verify now" }).click();
  await page.getByText("✓ Verified").waitFor();
  await page.getByText("850 of 1,000").waitFor();
  await page.getByRole("link", { name: "north-cap" }).click();
  await page.getByRole("cell", { name: "Denied" }).waitFor();
  await page.getByRole("link", { name: "Clear all" }).click();
  await page.waitForURL(`${url}/audit`);
  await page.locator("summary").click();
  await page.getByLabel("Reference").fill("TX-7");
  await page.keyboard.press("Enter");
  await page.waitForURL(/reference=TX-7/);
  await page.locator("tbody a").click();
  await page.getByText("All 5 receipts are in the signed log").waitFor();
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "Download proof" }).click(),
  ]);
  const file = JSON.parse(readFileSync(await download.path(), "utf8"));
  expect([file.receipt.effect, verifyReceipt(file, keys.publicKey)]).toEqual(["allow", true]);
});

it("keeps hostile text as text, and satisfies axe when empty, full and damaged", async () => {
  const { gate, store, path, call, approved } = company();
  const { page, check } = await open(store);
  expect(await check("/audit")).toContain("No receipts yet");
  expect(await check("/audit/overview")).toContain("No call was decided");

  const who = { principal: { id: HOSTILE }, agent: HOSTILE, session: HOSTILE, request: HOSTILE };
  await approved({ [HOSTILE]: HOSTILE, ref: HOSTILE }, HOSTILE, who);
  await call(HOSTILE, {}, HOSTILE, who);
  await call("pay", { amount: 850, to: "x" }, HOSTILE, who);
  await call("pay", { amount: 850, to: "x" }, HOSTILE, who);
  const { approval } = await call("wire", {}, HOSTILE, who);
  await gate.halt({ agent: HOSTILE, by: { id: HOSTILE }, reason: HOSTILE });
  const filtered = `/audit?session=${encodeURIComponent(HOSTILE)}`;
  for (const each of [
    filtered,
    "/audit/overview",
    "/audit/receipts/0",
    "/audit/receipts/11",
    `/requests/${approval.id}`,
  ]) {
    const shown = await check(each);
    expect(shown, each).toContain("<script>alert(1)</script>U+202E");
    expect(shown, each).not.toContain("\u202e");
  }
  expect(await check("/audit?from=%22%3E%3Cimg%3E")).toContain("from must be a day");

  new Database(path)
    .exec("UPDATE receipts SET receipt = replace(receipt, 'manager-2', 'x')")
    .close();
  expect(await check("/audit/receipts/0")).toContain("not in the signed log");
  await check("/audit/overview");
  expect(await page.getByRole("alert").innerText()).toContain("The log is damaged");
}, 180_000);
