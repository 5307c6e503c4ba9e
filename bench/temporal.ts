import { existsSync } from "node:fs";
import { guard, policy } from "toolwarden";
import { sqliteStore } from "toolwarden/sqlite";
import { guardWorker } from "toolwarden/temporal";
import { compare, expectSame, heading, row, type Side, scratchFile } from "./measure.ts";
import { signer } from "./workload.ts";

// Tests carry no annotations, so the compiler must not follow this import.
const SUPPORT = new URL("../test/temporal/bench.ts", import.meta.url);
type Caller = (args: unknown) => Promise<unknown>;

export async function temporal(): Promise<void> {
  heading("A Temporal workflow of one activity, on the dev server");
  if (!existsSync(new URL("node_modules", SUPPORT))) {
    return row("Skipped: its packages are missing. Run npm ci --prefix test/temporal");
  }
  const rules = [{ id: "small", allow: "transfer", when: "args.amount < 1000" }];
  const gate = guard([policy({ version: 1, rules })], {
    store: sqliteStore(scratchFile()),
    signer,
  });
  const sideOf =
    (call: Caller): Side =>
    async () =>
    async () =>
      expectSame("The result", await call({ amount: 5 }), "sent");
  try {
    const { withWorkers } = await import(SUPPORT.href);
    await withWorkers([[], [guardWorker(gate)]], async ([bare, guarded]: [Caller, Caller]) => {
      row("", "unguarded", "guarded");
      await compare("durable and signed", 100, [sideOf(bare), sideOf(guarded)]);
    });
  } catch (error) {
    if ((error as { code?: string }).code !== "NO_TEMPORAL") throw error;
    row(`Skipped: ${(error as Error).message}`);
  } finally {
    await gate.close();
  }
}
