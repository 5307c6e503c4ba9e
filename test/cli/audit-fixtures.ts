import { writeFileSync } from "node:fs";
import { policy } from "toolwarden";
import { onTestFinished } from "vitest";
import { bank, HOUR, manager } from "../gate/approvals-fixtures.ts";
import { keys } from "../support/gate.ts";
import { cli } from "../support/process.ts";

export const RULES = {
  version: 1,
  rules: [
    { id: "all", allow: "*" },
    { id: "four-eyes", ask: "pay", when: "args.amount > 100" },
    { id: "no-wire", deny: "pay-out" },
  ],
};

/** `audit` runs the command with the store and the public key in its variables. */
export function office(options = {}) {
  const b = bank({ guards: [policy(RULES)], ...options });
  const env = { TOOLWARDEN_STORE: b.path, TOOLWARDEN_PUBLIC_KEY: keys.publicKey };
  const audit = (args, more = {}) => cli(["audit", ...args], { env: { ...env, ...more } });
  let files = 0;
  return {
    ...b,
    audit,
    json: async (...args) => JSON.parse((await audit([...args, "--json"])).stdout),
    save(content) {
      const file = `${b.path}.${files++}`;
      writeFileSync(file, content);
      return file;
    },
  };
}

/**
 * 0 and 1: a small payment. An hour later, 2 to 5: a large one, asked, approved, allowed and run.
 * 6: a denial in another tenant. 7: a call with no outcome.
 */
export async function day() {
  const b = office();
  const pay = b.gate.wrap(({ amount }, _) => `tx-${amount}`, { tool: "pay", reference: String });
  await pay({ amount: 5 }, { session: "s1" });
  await b.gate.flush();
  b.time.now += HOUR;
  const args = { amount: 500, memo: "rent \u001b[2J\u202e\nReceipt 9 é" };
  const approval = await b.request(args);
  await b.gate.approvals.approve(approval, { approver: manager(), comment: "Checked" });
  await pay(args, {});
  await b.gate.flush();
  const other = { principal: { id: "007" }, tenant: "north", agent: "bot" };
  await b.gate
    .wrap((..._) => {}, { tool: "pay-out" })({}, other)
    .catch(() => {});
  const admission = await b.gate.bind({ tool: "slow" }).admit({}, { context: {} });
  // Or closing the gate would wait for it.
  onTestFinished(() => admission.settle({ status: "ran" }));
  return { ...b, approval };
}
