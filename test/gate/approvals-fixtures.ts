import { join } from "node:path";
import { policy } from "toolwarden";
import { sqliteStore } from "toolwarden/sqlite";
import { durable, failureOf, scratch } from "../support/gate.ts";

export const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
export const START = Date.parse("2030-01-07T12:00:00Z");
export const iso = (time) => new Date(time).toISOString();
export const teller = { id: "teller-1", roles: ["teller"] };
export const manager = (n = 1, more = {}) => ({ id: `manager-${n}`, roles: ["manager"], ...more });

/** Allows everything, with one ask rule for each of `asks`. */
export function rules({ asks = [], limits = [] }) {
  const asking = asks.map((approvers, i) => ({ id: `ask-${i}`, ask: "*", approvers }));
  return policy({
    version: 1,
    rules: [{ id: "all", allow: "*" }, ...asking],
    limits: limits.map((limit) => ({ id: "total", tools: "*", window: "1h", ...limit })),
  });
}

/** A gate with a `pay` tool and a clock to move. `beside` shares another's file and clock. */
export function bank({ asks, limits, guards, tool, beside, alter, ...options } = {}) {
  const time = beside?.time ?? { now: START };
  const path = beside?.path ?? join(scratch(), "warden.db");
  const clock = () => time.now;
  const store = sqliteStore(path, { clock });
  const identify = (context) => ({ principal: teller, ...context });
  const opened = durable(
    guards ?? [rules({ asks, limits })],
    { store: alter?.(store) ?? store, clock, identify, ...options },
    path,
  );
  const { gate } = opened;
  const ran = [];
  const pay = gate.wrap((args, _context) => void ran.push(args), { tool: "pay", ...tool });
  const refused = (args = {}, context = undefined) => failureOf(pay(args, context));
  const request = async (args, context) => (await refused(args, context)).approval.id;
  return {
    ...opened,
    time,
    ran,
    pay,
    refused,
    request,
    approve: (id, approver = manager()) => gate.approvals.approve(id, { approver }),
    /** Opens a request, and has one manager approve it. */
    async grant(args = {}, context = undefined) {
      const id = await request(args, context);
      await gate.approvals.approve(id, { approver: manager(1, { tenant: context?.tenant }) });
      return id;
    },
    status: async (id) => gate.flush().then(async () => (await gate.approvals.get(id)).status),
    used: async (call) => gate.flush().then(async () => (await gate.limits(call))[0].used),
  };
}

/** "ran", or the effect of the decision that stopped the call. */
export function fate(call) {
  return call.then(
    () => "ran",
    (error) => error.decision?.effect ?? Promise.reject(error),
  );
}
