import { join } from "node:path";
import { policy } from "toolwarden";
import { createConsole } from "toolwarden/console";
import { sqliteStore } from "toolwarden/sqlite";
import { onTestFinished } from "vitest";
import { durable, scratch, signer } from "../support/gate.ts";

export const auditor = (more = {}) => ({ id: "auditor-1", roles: ["auditor"], ...more });
export const manager = (n, tenant) => ({ id: `manager-${n}`, roles: ["manager"], tenant });
export const ALL = auditor({ allTenants: true });

const rules = policy({
  version: 1,
  rules: [
    { id: "all", allow: "*" },
    { id: "north-cap", deny: "pay", when: 'args.amount > 900 && tenant == "north"' },
    { id: "south-cap", deny: "pay", when: 'args.amount > 900 && tenant == "south"' },
    { id: "four-eyes", ask: "wire", approvers: { roles: ["manager"], quorum: 2 } },
  ],
  limits: [
    { id: "daily", tools: "pay", sum: "args.amount", max: 1000, per: "args.to", window: "24h" },
  ],
});

/** A gate on a store whose clock a test moves. */
export function company(store) {
  const clock = { now: Date.UTC(2026, 2, 10, 12) };
  const path = join(scratch(), "warden.db");
  store ??= sqliteStore(path, { clock: () => clock.now });
  const { gate, log } = durable([rules], { store, identify: (who) => who });
  /** Gives the result, or the error. */
  const call = async (tool, args, tenant, more = {}) => {
    const who = { principal: { id: `${tenant}-teller` }, tenant, session: "s-1", ...more };
    const result = await gate
      .wrap(() => args.ref, { tool, reference: (ref) => ref })(args, who)
      .catch((error) => error);
    await gate.flush();
    return result;
  };
  const approved = async (args, tenant, more) => {
    const { approval } = await call("wire", args, tenant, more);
    for (const n of [1, 2]) {
      await gate.approvals.approve(approval.id, {
        approver: manager(n, tenant),
        comment: `Fine by ${n}`,
        via: "oidc",
      });
    }
    return call("wire", args, tenant, more);
  };
  return { gate, store, path, clock, log, call, approved };
}

/** A console that takes its viewer from a header. */
export function visit(store, options = {}) {
  const authenticate = (request) => JSON.parse(request.headers.get("x-person") ?? "null");
  const site = createConsole({ store, signer, authenticate, ...options });
  onTestFinished(() => site.close());
  const send = (path, person, init = {}) => {
    const headers = { "x-person": JSON.stringify(person), origin: "http://localhost" };
    return site.fetch(new Request(`http://localhost${path}`, { ...init, headers }));
  };
  const markup = async (path, person = ALL) => (await send(path, person)).text();
  return {
    site,
    send,
    markup,
    /** What a page says, with no markup. */
    read: async (path, person) =>
      (await markup(path, person))
        .replace(/<\/?(bdi|code|b|a|time)\b[^>]*>/g, "")
        .replace(/(<[^>]*>|\s)+/g, " "),
    /** The numbers of the receipts that a list shows. */
    listed: async (path, person) =>
      [...(await markup(path, person)).matchAll(/receipts\/(\d+)"/g)].map(([, n]) => Number(n)),
    async verify() {
      const [, token] = /name="token" value="([^"]+)"/.exec(await markup("/audit/overview"));
      return send("/audit/verify", ALL, { method: "POST", body: new URLSearchParams({ token }) });
    },
  };
}
