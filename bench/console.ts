import { statSync } from "node:fs";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { ApprovalRequiredError, guard, type Identity, policy, ToolDeniedError } from "toolwarden";
import { createConsole } from "toolwarden/console";
import { sqliteStore } from "toolwarden/sqlite";
import { compare, expectSame, heading, row, type Side, scratchFile } from "./measure.ts";
import { paymentsFor, policyOf, signer } from "./workload.ts";

const SMALL = 1000;
const LARGE = Number(process.env.RECEIPTS ?? 1_000_000);
const DAY_MS = 86_400_000;
const END = Date.UTC(2026, 2, 31, 23);
/** As many of each rare thing are in both logs, so that both pages have as much to show. */
const RARE = 5;
const STEPS = 2000;
const TURNS = 200;

/** A page's name, its path, and what it must show: so many rows, or these words. */
const PAGES: [string, string, number | string][] = [
  ["list", "/audit", 50],
  ["list, from the middle", "/audit?before=MIDDLE", 50],
  ["one common value", "/audit?effect=deny", 50],
  [
    "three common values, 20 days",
    "/audit?effect=allow&agent=even&tenant=a&from=2026-03-03&to=2026-03-23",
    50,
  ],
  ["rare with common", "/audit?principal=rare&effect=allow&tenant=a", RARE],
  ["one reference", "/audit?reference=TX-rare-2", 1],
  ["no such value", "/audit?session=none", 0],
  ["two common values that never meet", "/audit?agent=even&tenant=b", 0],
  [
    "five common values that never meet",
    "/audit?tool=tool_1&principal=user-1&tenant=b&agent=even&effect=allow",
    0,
  ],
  ["no outcome", "/audit?noOutcome=1", RARE],
  ["a call's story", "/audit/receipts/MIDDLE", "in the signed log, checked"],
  ["its proof", "/audit/receipts/MIDDLE/proof", "tlog-proof"],
  ["overview, 30 days", "/audit/overview?range=month", "last charged"],
  ["a request, with its session", "/requests/REQUEST", "minute before"],
  ["inbox", "/", "wire"],
];

export async function consolePages(): Promise<void> {
  heading(
    `Console pages with ${SMALL.toLocaleString("en-US")} and ${LARGE.toLocaleString("en-US")} receipts`,
  );
  const [small, large] = [await open(SMALL), await open(LARGE)];
  row("", "small", "large", "ratio");
  for (const [name, path, expected] of PAGES) {
    const side =
      ({ get }: typeof small): Side =>
      async () =>
      () =>
        get(path);
    for (const { get } of [small, large]) {
      const body = await get(path);
      const found =
        typeof expected === "number"
          ? body.split('class="time"').length - 1
          : body.includes(expected) && expected;
      expectSame(`What "${name}" shows`, found, expected);
    }
    await compare(name, TURNS, [side(small), side(large)]);
  }
  for (const { close } of [small, large]) await close();
}

async function open(receipts: number) {
  const [path, catalog] = [scratchFile(), scratchFile()];
  const request = await fillMonth(path, receipts);
  const store = sqliteStore(path, { clock: () => END });
  const authenticate = () => ({
    id: "auditor-1",
    roles: ["auditor"],
    tenant: "a",
    allTenants: true,
  });
  let site = createConsole({ store, signer, authenticate, catalog });
  const get = async (page: string): Promise<string> => {
    const url = page.replace("MIDDLE", String(receipts / 2)).replace("REQUEST", request);
    const response = await site.fetch(new Request(`http://localhost${url}`));
    expectSame(`The status of ${page}`, response.status, 200);
    return response.text();
  };
  const until = async (label: string, waiting: RegExp): Promise<void> => {
    const [start, cpu, delay] = [performance.now(), process.cpuUsage(), monitorEventLoopDelay()];
    delay.enable();
    while (waiting.test(await get("/audit/overview"))) await sleep(100);
    const { user, system } = process.cpuUsage(cpu);
    const cells = [
      `${((performance.now() - start) / 1000).toFixed(2)} s`,
      `CPU ${((user + system) / 1e6).toFixed(1)} s`,
      `p99 stall ${(delay.percentile(99) / 1e6).toFixed(0)} ms`,
    ];
    if (receipts === LARGE) row(label, ...cells);
  };
  await until("first start: index, and verify", /is behind|Verifying/);
  await site.close();
  if (receipts === LARGE)
    row("the catalog's file", `${(statSync(catalog).size / 1e6).toFixed(0)} MB`);
  site = createConsole({ store, signer, authenticate, catalog });
  await until("restart on the catalog's file: index", /is behind/);
  await until("and verify", /Verifying|not been read yet/);
  return { get, close: () => site.close().then(() => store.close()) };
}

/** Thirty days of two tenants' calls, with a limit's total for each payee. Gives a waiting request's id. */
async function fillMonth(path: string, receipts: number): Promise<string> {
  let now = END - 30 * DAY_MS;
  const { rules, ...document } = policyOf(100);
  const gate = guard(
    [
      policy({
        ...document,
        rules: [
          ...rules,
          { id: "others", allow: ["wire", "look"] },
          { id: "four-eyes", ask: "wire" },
        ],
        limits: [
          { id: "per-payee", tools: ["tool_0", "look"], max: 10, per: "args.to", window: "60d" },
        ],
      }),
    ],
    {
      store: sqliteStore(path, { clock: () => now }),
      signer,
      timeoutMs: 60_000,
      identify: (who: Identity) => who,
    },
  );
  const tools = new Map(
    ["wire", "look", ...new Set(paymentsFor(100).map(({ tool }) => tool))].map((tool) => [
      tool,
      gate.bind({ tool, reference: String }),
    ]),
  );
  const payments = paymentsFor(100);
  let [made, calls] = [0, 0];
  const call = async (
    tool: string,
    args: unknown,
    context: Identity,
    reference: string,
  ): Promise<void> => {
    made++;
    try {
      await tools.get(tool)?.run(args, { context }, () => reference);
      made++;
    } catch (error) {
      if (!(error instanceof ToolDeniedError)) throw error;
    }
  };
  const common = (): Promise<void> => {
    const n = calls++;
    const { tool, args: given, principal } = payments[n % payments.length] as (typeof payments)[0];
    const args = { ...given, to: `${given.to}-${n}` };
    const [agent, tenant] = n % 2 === 0 ? ["even", "a"] : ["odd", "b"];
    return call(tool, args, { principal, agent, tenant, session: `session-${n >> 3}` }, `TX-${n}`);
  };

  for (let step = 1; step <= STEPS; step++) {
    now += (30 * DAY_MS - 60_000) / STEPS;
    const due = Math.ceil(((receipts * step) / STEPS - made) / 1.7);
    await Promise.all(Array.from({ length: Math.max(0, due) }, common));
    if (step % (STEPS / RARE) !== 1) continue;
    const n = Math.floor(step / (STEPS / RARE));
    await call(
      "look",
      { to: "rare" },
      { principal: { id: "rare" }, tenant: "a", session: "rare" },
      `TX-rare-${n}`,
    );
    await tools
      .get("look")
      ?.admit(
        { to: "lost" },
        { context: { principal: { id: "lost" }, tenant: "b", session: "lost" } },
      );
  }
  const last = { principal: { id: "teller-1" }, tenant: "a", session: "last" };
  for (let i = 0; i < 8; i++) await call("look", { to: "last" }, last, `TX-last-${i}`);
  const asked = await call("wire", {}, last, "").catch((error: unknown) => error);
  await gate.close();
  if (asked instanceof ApprovalRequiredError && asked.approval) return asked.approval.id;
  throw asked;
}
