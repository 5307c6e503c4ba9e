import { ApprovalRequiredError, type Gate, guard, policy } from "toolwarden";
import { sqliteStore } from "toolwarden/sqlite";
import { compare, expectSame, heading, row, type Side, scratchFile } from "./measure.ts";
import { signer } from "./workload.ts";

const PENDING = 50;
const FINISHED = 100_000;
const TURNS = 300;

const rules = policy({
  version: 1,
  rules: [
    { id: "all", allow: ["wire", "look"] },
    { id: "four-eyes", ask: "wire" },
  ],
});

export async function approvals(): Promise<void> {
  heading(`${PENDING} pending requests beside ${FINISHED.toLocaleString("en-US")} finished ones`);
  const [alone, beside] = [await fill(0), await fill(FINISHED)];
  const gates: Gate[] = [];
  const list = (gate: Gate) => async (): Promise<void> =>
    expectSame("The list", (await gate.approvals.list({ status: "pending" })).length, PENDING);

  // The log grows between any two lists, as it does in use.
  const again = (path: string): Side => {
    const gate = open(path);
    const look = gate.wrap(() => {}, { tool: "look" });
    gates.push(gate);
    return async () => {
      await look();
      await gate.flush();
      return list(gate);
    };
  };
  const first = (path: string): Side => {
    return async () => {
      await gates.pop()?.close();
      const gate = open(path);
      gates.push(gate);
      return list(gate);
    };
  };
  row("", "alone", "beside", "ratio");
  await compare("a new gate's first list", TURNS, [first(alone), first(beside)]);
  await compare("each later list", TURNS, [again(alone), again(beside)]);
  for (const gate of gates) await gate.close();
}

function open(path: string): Gate {
  const identify = () => ({ principal: { id: "teller-1" } });
  return guard([rules], { store: sqliteStore(path), signer, identify, timeoutMs: 60_000 });
}

/** A store with its pending requests spread evenly among those that were approved and used. */
async function fill(finished: number): Promise<string> {
  const path = scratchFile();
  const gate = open(path);
  const wire = gate.wrap((_: { id: number }) => {}, { tool: "wire" });
  let next = 0;
  const ask = (args: { id: number }): Promise<string> =>
    wire(args).then(
      () => Promise.reject(new Error("It ran with no approval")),
      (error) =>
        (error instanceof ApprovalRequiredError && error.approval?.id) || Promise.reject(error),
    );
  const finish = async (): Promise<void> => {
    const args = { id: next++ };
    await gate.approvals.approve(await ask(args), { approver: { id: "manager-1" } });
    await wire(args);
  };
  for (let i = 0; i < PENDING; i++) {
    await ask({ id: next++ });
    await Promise.all(Array.from({ length: finished / PENDING }, finish));
  }
  await gate.close();
  return path;
}
