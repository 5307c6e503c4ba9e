import { type Gate, guard, policy, ToolDeniedError } from "toolwarden";
import { sqliteStore } from "toolwarden/sqlite";
import { compare, expectSame, heading, row, type Side, scratchFile } from "./measure.ts";
import { seeded, signer } from "./workload.ts";

const ENTRIES = 100_000;
const MAX = 1e9;
const TURNS = 2000;

const rules = policy({
  version: 1,
  rules: [{ id: "all", allow: "pay" }],
  limits: [{ id: "total", tools: "pay", sum: "args.amount", max: MAX, window: `${ENTRIES}ms` }],
});

interface Account {
  gate: Gate;
  /** Moves the store's clock on by the account's own step. */
  tick(): void;
  pay(amount: number): Promise<string>;
  used(): Promise<number>;
}

export async function limits(): Promise<void> {
  heading(`A limit with ${ENTRIES.toLocaleString("en-US")} entries in its window`);
  // With each call, one clock leaves the whole window behind, and the other drops one entry.
  const [empty, full] = [openAccount(ENTRIES), openAccount(1)];
  const below = seeded();
  let total = 0;
  for (let i = 0; i < ENTRIES; i++) {
    const amount = 1 + below(1000);
    total += amount;
    full.tick();
    await full.pay(amount);
  }
  expectSame("The total", await full.used(), total);

  const both = async (label: string, amount: number, effect: string): Promise<void> => {
    for (const isCall of [false, true]) {
      const side = (account: Account): Side => {
        const check = async (): Promise<string> =>
          (await account.gate.preview({ tool: "pay", args: { amount } })).effect;
        return async () => {
          if (isCall && effect === "allow") account.tick();
          return async () =>
            expectSame("The effect", await (isCall ? account.pay(amount) : check()), effect);
        };
      };
      await compare(`${label}, ${isCall ? "call" : "preview"}`, TURNS, [side(empty), side(full)]);
    }
  };
  row("", "empty", "full", "ratio");
  await both("allowed", 1, "allow");
  // Nothing that could ever fit is denied by an empty window, so it gets one entry.
  empty.tick();
  const used = await full.used();
  await empty.pay(used);
  await both("denied, just over", MAX - used + 1, "deny");
  await both("denied, over by 60% of the total", MAX - Math.round(0.4 * used), "deny");
  for (const { gate } of [empty, full]) await gate.close();
}

function openAccount(step: number): Account {
  let now = Date.now();
  const gate = guard([rules], { store: sqliteStore(scratchFile(), { clock: () => now }), signer });
  const pay = gate.wrap((_: { amount: number }) => "allow", { tool: "pay" });
  return {
    gate,
    tick() {
      now += step;
    },
    used: async () => (await gate.limits({ tool: "pay" }))[0]?.used ?? 0,
    pay: (amount) =>
      pay({ amount }).catch((error) =>
        error instanceof ToolDeniedError ? "deny" : Promise.reject(error),
      ),
  };
}
