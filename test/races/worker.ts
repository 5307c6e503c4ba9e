// One process of an app. It takes commands as lines of JSON, and ends at any error it does not expect.
import { appendFileSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { ledgerIn, MANAGER, openApp } from "./app.ts";

const LANES = 3;
const SLICE_MS = 40;

let app;
let folder;
let tools;
let seen;
let lanes = [];
let isLoading = false;
let serial = 0;

function outcomeOf(error) {
  if (error.code === "APPROVAL_REQUIRED") return "ask";
  if (error.code === "TOOL_DENIED") return error.decision.receipt.verdicts.at(-1).guard;
  if (["store", "timeout"].includes(error.failure)) return "failed";
  // A busy machine can let the deadline pass while the head is being signed.
  if (error.failure === "signer" && error.cause?.failure === "timeout") return "failed";
  throw error;
}

async function attempt(tool, args) {
  const id = `${process.pid}-${serial++}`;
  const result = await tools[tool]({ id, ...args }).then(
    () => ({ outcome: "ran" }),
    (error) => ({ outcome: outcomeOf(error), approval: error.approval }),
  );
  seen[result.outcome] = (seen[result.outcome] ?? 0) + 1;
  return result;
}

/** Outside the store, so that a wire gets one vote however often it is asked for. */
function isFirstToClaim(name) {
  return mkdir(join(folder, name)).then(
    () => true,
    (error) => (error.code === "EEXIST" ? false : Promise.reject(error)),
  );
}

// The clock gives all processes the same account and the same wire to fight over.
async function lane() {
  while (isLoading) {
    const name = `slice-${Math.floor(Date.now() / SLICE_MS)}`;
    const [{ outcome, approval }] = await Promise.all([
      attempt("wire", { id: name }),
      attempt("pay", { account: name, amount: 300 }),
      attempt("pay", { account: name, amount: 300 }),
    ]);
    if (outcome === "failed") await sleep(5);
    if (!approval) continue;
    if (await isFirstToClaim(name)) {
      await app.gate.approvals.approve(approval.id, { approver: MANAGER }).catch(outcomeOf);
    }
    await attempt("wire", { id: name });
  }
}

const commands = {
  open(options) {
    app = openApp(options);
    folder = options.folder;
    seen = {};
    const execute = (tool) => async (args) => {
      appendFileSync(ledgerIn(folder), `${JSON.stringify({ tool, args, pid: process.pid })}\n`);
      await sleep(1);
    };
    const wrap = (tool) => app.gate.wrap(execute(tool), { tool });
    tools = { pay: wrap("pay"), wire: wrap("wire") };
  },
  /** Makes `times` calls from each of several lanes, and gives their outcomes. */
  async call(tool, args, times = 1) {
    const outcomes = [];
    const run = async () => {
      for (let i = 0; i < times; i++) outcomes.push((await attempt(tool, args)).outcome);
    };
    await Promise.all(Array.from({ length: LANES }, run));
    return outcomes;
  },
  load() {
    isLoading = true;
    lanes = Array.from({ length: LANES }, lane);
  },
  seen: () => seen,
  halt: () => app.gate.halt(),
  resume: () => app.gate.resume(),
  async rest() {
    isLoading = false;
    await Promise.all(lanes);
    await app?.gate.flush().catch(outcomeOf);
  },
  async close() {
    await commands.rest();
    await app?.gate.close().catch(outcomeOf);
    app = undefined;
  },
};

createInterface(process.stdin)
  .on("line", async (line) => {
    const [id, name, ...args] = JSON.parse(line);
    console.log(JSON.stringify([id, await commands[name](...args)]));
  })
  .on("close", () => process.exit());
