import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { verifyReceipt } from "toolwarden";
import { describe, expect, it } from "vitest";
import { altered, keys, scratch } from "../support/gate.ts";
import { ALL, auditor, company, manager, visit } from "./audit-fixtures.ts";

const NORTH = auditor({ tenant: "north" });
const until = (read) => expect.poll(read, { timeout: 30_000 });
const edit = (path, sql) => new Database(path).exec(sql).close();

describe("the list", () => {
  it("filters, and follows a log that grows", async () => {
    const { gate, store, clock, call } = company();
    const { listed, read, send } = visit(store);
    expect(await read("/audit")).toContain("No receipts yet");
    await call("pay", { amount: 5, to: "x", ref: "TX-1" }, "north", { agent: "desk" });
    clock.now += 864e5;
    await call("pay", { amount: 950, to: "x" }, "south", { session: "s-2" });
    const lost = await gate
      .bind({ tool: "look-up" })
      .admit({}, { context: { principal: { id: "p" } } });
    for (const [query, expected] of Object.entries({
      "": [3, 2, 0],
      "tool=look_up": [3],
      "principal=south-teller": [2],
      "tenant=north": [0],
      "agent=desk": [0],
      "session=s-2": [2],
      "effect=allow&tool=pay": [0],
      "rule=south-cap": [2],
      "reference=TX-1": [0],
      "reference=TX-1&tenant=south": [],
      "noOutcome=1": [3],
      "to=2026-03-10": [0],
      "from=1h": [3, 2],
    })) {
      expect(await listed(`/audit?${query}`), query).toEqual(expected);
    }
    expect(await read("/audit/receipts/3")).toContain("No outcome is recorded");
    lost.settle({ status: "ran" });
    await gate.flush();
    expect(await listed("/audit?noOutcome=1")).toEqual([]);
    for (const bad of [
      "?from=soon",
      "?effect=maybe",
      "?before=-1",
      "/overview?range=constructor",
    ]) {
      expect((await send(`/audit${bad}`, ALL)).status, bad).toBe(400);
    }
  });

  it("pages through every match once, while calls arrive", async () => {
    const { store, call, log } = company();
    await Promise.all(
      Array.from({ length: 240 }, (_, n) => call("look", {}, n % 2 ? "north" : "south")),
    );
    const expected = (await log())
      .flatMap(({ tenant }, i) => (tenant === "north" ? i : []))
      .reverse();
    const { listed, markup } = visit(store);
    const seen = [];
    for (let path = "/audit?tenant=north"; path; await call("look", {}, "north")) {
      seen.push(...(await listed(path)));
      path = /rel="next" href="([^"]+)"/.exec(await markup(path))?.[1].replaceAll("&amp;", "&");
    }
    expect(seen).toEqual(expected);
  });
});

describe("a story", () => {
  it("runs from the request through the votes to the outcome, from any of its receipts", async () => {
    const { gate, store, approved, log } = company();
    await approved({ to: "DE89", ref: "TX-7" }, "north");
    const { read, send } = visit(store);
    const proofOf = async (path) => (await send(`/audit/receipts/${path}`, NORTH)).json();
    for (const name of [0, 2, 4, (await log())[3].id]) {
      expect(await read(`/audit/receipts/${name}`, NORTH)).toMatch(
        /All 5 receipts are in the signed log.*four-eyes.*manager-1 approved.*Fine by 1.*manager-2.*used the approval.*TX-7.*DE89/,
      );
    }
    const file = await proofOf("0/proof");
    expect([verifyReceipt(file, keys.publicKey), file.details]).toEqual([true, undefined]);
    expect((await proofOf("0/proof?details=1")).details.args.to).toBe("DE89");

    await gate.erase({ tenant: "north" });
    expect(await read("/audit/receipts/0")).toContain("details erased");
    expect(await read("/audit/receipts/0")).not.toMatch(/DE89|Fine by|damaged/);
    expect(await read("/audit/receipts/5")).toContain("The details of 4 receipts were erased");
  });

  it("keeps the request and its votes in view, however often the call came again", async () => {
    const { gate, store, call } = company();
    const { approval } = await call("wire", {}, "north");
    await gate.approvals.reject(approval.id, { approver: manager(1, "north") });
    for (let i = 0; i < 30; i++) await call("wire", {}, "north");
    expect(await visit(store).read("/audit/receipts/31")).toMatch(
      /needs 2 votes.*manager-1 rejected.*latest 20 repeats/,
    );
  });
});

describe("the overview", () => {
  it("shows a limit while it is nearly spent, and keeps its key out of the total", async () => {
    const { store, clock, call } = company();
    const { read } = visit(store);
    await Promise.all(
      Array.from({ length: 230 }, (_, n) =>
        call("pay", { amount: n < 8 ? 700 + n : 699, to: `secret-${n}` }, "north"),
      ),
    );
    await until(() => read("/audit/overview")).toMatch(
      /daily north 70% 707 of 1,000 in the last 24h.* 2 more are at 70%/,
    );
    expect(String(await store.scan([{ from: "total/", to: "total/~", limit: 500 }]))).not.toContain(
      "secret",
    );
    clock.now += 864e5;
    expect(await read("/audit/overview")).not.toContain("of 1,000");
    expect(await read("/audit/overview?range=hour")).toContain("Allowed 0");
    expect(await read("/audit/overview?range=week")).toContain("Allowed 230");
  });
});

describe("who sees what", () => {
  async function twoTenants() {
    const made = company();
    for (const [tenant, times] of [
      ["south", 2],
      ["north", 1],
    ]) {
      await made.approved({ ref: `${tenant}-ref` }, tenant);
      for (let i = 0; i < times; i++) await made.call("pay", { amount: 950, to: "x" }, tenant);
      await made.call("pay", { amount: 800 + times, to: "x" }, tenant);
    }
    for (const scope of [
      { tenant: "south" },
      { tenant: "north", tool: "wire" },
      { principal: "south-teller" },
      { tool: "pay" },
    ]) {
      await made.gate.halt({
        ...scope,
        reason: scope.tenant === "north" ? "Ours" : "Trouble in the south",
      });
    }
    return { ...made, ...visit(made.store) };
  }

  it("keeps an auditor within their tenant", async () => {
    const { read, listed, send, log } = await twoTenants();
    const overview = await read("/audit/overview", NORTH);
    expect(overview).toMatch(
      /Allowed 2 Asked 1 Denied 1 .*north-cap 1 .*801 of 1,000.*tool pay.*for every tenant.*Ours.*Verified/,
    );
    expect(overview + (await read("/audit", NORTH))).not.toMatch(/south|802/);
    expect(await read("/audit/overview")).toMatch(
      /Allowed 4 Asked 2 Denied 3 .*south-cap 2 .*802 of.*801 of.*in the south/,
    );
    for (const query of ["tenant=south", "reference=south-ref", "principal=south-teller"]) {
      expect(await listed(`/audit?${query}`, NORTH)).toEqual([]);
    }

    const receipts = await log();
    const tenantOf = ({ tenant, scope, decision }) =>
      decision ? receipts.find(({ id }) => id === decision).tenant : (scope?.tenant ?? tenant);
    for (const [index, receipt] of receipts.entries()) {
      for (const person of [NORTH, auditor()]) {
        const status = tenantOf(receipt) === person.tenant ? 200 : 404;
        for (const path of [index, `${index}/proof?details=1`]) {
          expect((await send(`/audit/receipts/${path}`, person)).status, path).toBe(status);
        }
      }
    }
    expect(await read("/audit/overview", auditor())).toMatch(
      /Allowed 0 Asked 0 Denied 0 .*No limit/,
    );
  });

  it("gives nothing to a stranger, or to a person without the role", async () => {
    const { send } = await twoTenants();
    for (const path of [
      "",
      "/",
      "?tool=pay",
      "/overview",
      "/receipts/0",
      "/receipts/0/proof",
      "/verify",
    ]) {
      for (const [person, status] of [
        [null, 401],
        [{ ...manager(1, "south"), allTenants: true }, 403],
      ]) {
        const response = await send(`/audit${path}`, person, {
          method: path === "/verify" ? "POST" : "GET",
        });
        expect(response.status, path).toBe(status);
        expect(await response.text()).not.toContain("teller");
      }
    }
  });

  it("shows an approver the tools that this session called before, and no more", async () => {
    const { store, call } = company();
    await call("read_mail", { text: "private", ref: "REF-1" }, "north");
    await call("elsewhere", {}, "south", { principal: { id: "north-teller" } });
    await call("elsewhere", {}, "north", { principal: { id: "other" } });
    await call("elsewhere", {}, "north", { session: "s-2" });
    const { approval } = await call("wire", {}, "north");
    await call("afterwards", {}, "north");
    const shown = await visit(store).read(`/requests/${approval.id}`, manager(1, "north"));
    expect(shown).toMatch(/What the session did before Allowed read_mail.* Ran/);
    expect(shown).not.toMatch(/elsewhere|afterwards|private|REF-1/);
  });
});

describe("damage", () => {
  it.each([
    [
      "a changed vote",
      "UPDATE receipts SET receipt = replace(receipt, 'manager-2', 'manager-9')",
      409,
    ],
    ["changed details", "UPDATE receipts SET details = replace(details, 'Fine', 'Bad')", 409],
    ["a row that is no receipt", "UPDATE receipts SET receipt = '{' WHERE position = 2", 404],
    ["a missing row", "DELETE FROM receipts WHERE position = 2", 404],
    ["a forged checkpoint", "UPDATE state SET value = 'x' || value WHERE key = 'checkpoint'", 409],
    ["a log that is wiped", "DELETE FROM receipts; DELETE FROM state", 404],
  ])("is loud: %s", async (_, sql, status) => {
    const { store, path, approved } = company();
    await approved({}, "north");
    const running = visit(store);
    await until(() => running.read("/audit/overview")).toContain("Verified");
    edit(path, sql);
    await running.verify();
    for (const { read, send } of sql.includes("FROM state") ? [running] : [running, visit(store)]) {
      await until(() => read("/audit/overview")).toMatch(/The log is damaged.*Damaged/);
      expect(await read("/audit", NORTH)).toContain("The log is damaged It is not what was signed");
      expect(await read("/audit/receipts/2")).not.toContain("in the signed log, checked");
      expect((await send("/audit/receipts/2/proof?details=1", ALL)).status).toBe(status);
    }
  });

  it("shows on a story that has lost a vote, before anyone verifies", async () => {
    const { store, path, approved } = company();
    await approved({}, "north");
    const { read } = visit(store);
    await until(() => read("/audit/overview")).toContain("Verified");
    edit(path, "UPDATE receipts SET receipt = '{}' WHERE position = 2");
    expect(await read("/audit/receipts/0")).toContain("A step is missing");
    await until(() => read("/audit")).toContain("The log is damaged");
  });

  it("does not outlive its repair in the catalog", async () => {
    const { store, path, call } = company();
    await call("pay", { amount: 1, to: "x" }, "north");
    edit(path, "UPDATE receipts SET receipt = replace(receipt, 'north-teller', 'nobody')");
    const { read, listed, verify } = visit(store);
    await until(() => read("/audit/overview")).toContain("Damaged");
    edit(path, "UPDATE receipts SET receipt = replace(receipt, 'nobody', 'north-teller')");
    await verify();
    await until(() => listed("/audit?principal=north-teller")).toEqual([0]);
    expect(await read("/audit")).not.toContain("damaged");
  });
});

describe("the catalog", () => {
  it("says when it is behind, and a file spares the next start that wait", async () => {
    const { store, call } = company();
    await Promise.all(
      Array.from({ length: 1100 }, () => call("look", { to: "a-customer" }, "north")),
    );
    const catalog = join(scratch(), "catalog.db");
    let resume = () => {};
    let held = new Promise((resolve) => (resume = resolve));
    const slow = altered(store, { entries: (...args) => held.then(() => store.entries(...args)) });
    const first = visit(slow, { catalog });
    expect(await first.read("/audit?tool=look")).toMatch(
      /behind the log.*2,200 receipts.*No match so far/,
    );
    expect(() => visit(store, { catalog })).toThrow("another console has it open");
    resume();
    await until(() => first.read("/audit")).not.toContain("behind");
    await first.site.close();
    expect(statSync(catalog).mode & 0o777).toBe(0o600);
    expect(readFileSync(catalog, "latin1")).toContain("north-teller");
    expect(readFileSync(catalog, "latin1")).not.toContain("a-customer");

    held = new Promise((resolve) => (resume = resolve));
    expect(await visit(slow, { catalog }).listed("/audit?tool=look")).toHaveLength(50);
    resume();
  });

  it("notices a file of another log, and never takes over another database", async () => {
    const catalog = join(scratch(), "catalog.db");
    for (const [tenant, calls] of [
      ["north", 2],
      ["south", 2],
      ["east", 3],
      ["west", 1],
    ]) {
      const { store, path, call } = company();
      for (let i = 0; i < calls; i++) await call("look", {}, tenant);
      expect(() => visit(store, { catalog: path })).toThrow("it is not a catalog");
      const { site, listed } = visit(store, { catalog });
      expect(await listed(`/audit?tenant=${tenant}`)).toHaveLength(calls);
      await site.close();
    }
  });
});
