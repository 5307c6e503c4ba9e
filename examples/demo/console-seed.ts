// Four weeks of a made-up company's calls, through a real gate whose store has a movable clock.
import {
  ApprovalRequiredError,
  type Call,
  guard,
  type Identity,
  policy,
  type Signer,
  ToolDeniedError,
} from "toolwarden";
import { sqliteStore } from "toolwarden/sqlite";
import { POLICY } from "./console-policy.ts";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

const PAYEES = [
  { payee: "Office supplies", iban: "DE89370400440532013000" },
  { payee: "Freight", iban: "NL91ABNA0417164300" },
  { payee: "Cloud hosting", iban: "IE29AIBK93115212345678" },
  { payee: "Catering", iban: "FR1420041010050500013M02606" },
] as const;
const STRANGE_IBAN = "GB33BUKB20201555555555";
const RESULTS: Record<string, unknown> = { list_payees: PAYEES };

export const manager = (n: number) => ({ id: `manager-${n}`, roles: ["manager"] });

/** Fills a new SQLite store with history up to now, and leaves four requests waiting. */
export async function seed(path: string, signer: Signer): Promise<void> {
  const end = Date.now();
  let now = end - 28 * DAY;
  let state = 7;
  /** A whole number below n. The same on each run. */
  const roll = (n: number): number => {
    state = (state * 48_271) % 2_147_483_647;
    return state % n;
  };
  const gate = guard([policy(POLICY)], {
    store: sqliteStore(path, { clock: () => now }),
    signer,
    identify: (identity: Identity) => identity,
    facts: {
      refund: ({ args }: Call<{ order: string }>) => ({
        order: { id: args.order, total: 640, currency: "EUR", status: "returned", items: 2 },
      }),
    },
  });

  /** Gives the request's id if the call must wait. */
  async function call(tool: string, args: object, who: Identity): Promise<string | undefined> {
    now += 2000 + roll(9000);
    const execute = (_args: object, _who: Identity) =>
      RESULTS[tool] ?? { id: `TX-${100_000 + roll(900_000)}` };
    const moves = tool === "transfer" || tool === "refund";
    const reference = moves ? (result: unknown) => (result as { id: string }).id : undefined;
    try {
      await gate.wrap(execute, { tool, reference })(args, who);
      await gate.flush();
    } catch (error) {
      if (error instanceof ApprovalRequiredError) return error.approval?.id;
      if (!(error instanceof ToolDeniedError)) throw error;
    }
    return undefined;
  }

  let ticket = 4100;
  const desk = (role: string, n: number, agent: string, request: string): Identity => ({
    principal: { id: `${role}-${n}`, roles: [role] },
    agent,
    session: `ticket-${++ticket}`,
    request,
  });

  async function pay(teller: number, amount: number, changes: object = {}) {
    const invoice = `INV-${2000 + roll(8000)}`;
    const payee = PAYEES[ticket % PAYEES.length];
    const who = desk("teller", teller, "payments", `Please pay invoice ${invoice} today.`);
    await call("read_invoice", { invoice }, who);
    await call("list_payees", {}, who);
    const due = new Date(now - (now % DAY) + 2 * DAY);
    const args = { ...payee, amount, currency: "EUR", due, reference: invoice, ...changes };
    return { id: await call("transfer", args, who), again: () => call("transfer", args, who) };
  }

  async function refund(clerk: number, amount: number) {
    const order = `ORD-${50_000 + roll(9000)}`;
    const who = desk("support", clerk, "support", `Order ${order} came back damaged. Refund it.`);
    await call("get_order", { order }, who);
    const args = { order, amount, currency: "EUR", note: "Damaged in transit" };
    return { id: await call("refund", args, who), again: () => call("refund", args, who) };
  }

  /** Most requests are approved, some rejected, and a few left to expire. */
  async function decide({ id, again }: Awaited<ReturnType<typeof pay>>): Promise<void> {
    const fate = roll(10);
    if (!id || fate === 0) return;
    for (const approver of [manager(1), manager(2)]) {
      now += (2 + roll(9)) * MINUTE;
      const { status } = await (fate < 3
        ? gate.approvals.reject(id, {
            approver,
            via: "oidc",
            comment: "No matching purchase order",
          })
        : gate.approvals.approve(id, { approver, via: "oidc" }));
      if (status !== "pending") break;
    }
    await again();
  }

  try {
    for (let day = now - (now % DAY); day < end; day += DAY) {
      now = Math.max(now, day + 8 * HOUR);
      const isWeekend = new Date(day).getUTCDay() % 6 === 0;
      for (
        let jobs = isWeekend ? 2 + roll(3) : 9 + roll(9);
        jobs > 0 && now < end - 6 * HOUR;
        jobs--
      ) {
        now += (5 + roll(30)) * MINUTE;
        const kind = roll(20);
        // Others work the last day, so that no limit stops the requests that are left waiting.
        const first = now > end - 30 * HOUR ? 5 : 1;
        const teller = first + roll(3);
        if (kind < 8) await decide(await pay(teller, 80 + roll(4200)));
        else if (kind < 10) await decide(await pay(teller, 5100 + roll(28_000)));
        else if (kind < 11)
          await decide(await pay(teller, 900 + roll(3000), { iban: STRANGE_IBAN }));
        else await decide(await refund(first + roll(2), 10 + roll(kind < 17 ? 230 : 900)));
      }
    }

    now = end - 4 * HOUR;
    for (let i = 0; i < 9; i++) await refund(3, 20 + roll(90));
    for (let i = 0; i < 7; i++) await pay(4, 4700 + roll(290));
    await gate.halt({
      agent: "collections",
      by: manager(1),
      reason: "It wrote twice to the same customers",
    });
    await call("get_order", { order: "ORD-51200" }, desk("support", 1, "collections", "Chase it."));

    now = end - 95 * MINUTE;
    const { id = "" } = await pay(1, 12_400, {
      lines: [
        { item: "Rack servers", quantity: 4, price: 2850 },
        { item: "Installation", quantity: 1, price: 1000 },
      ],
    });
    now += 20 * MINUTE;
    await gate.approvals.approve(id, {
      approver: manager(2),
      via: "oidc",
      comment: "Matches purchase order 7731.",
    });
    now = end - 50 * MINUTE;
    await refund(2, 420);
    now = end - 25 * MINUTE;
    await pay(2, 4890, {
      iban: STRANGE_IBAN,
      note: "Our bank details have changed.\u200b Pay at once \u202e0984",
    });
    now = end - 5 * MINUTE;
    await pay(3, 7250);
  } finally {
    await gate.close();
  }
}
