import type { Command } from "commander";
import { pages, policyKey, type StoreReader } from "../gate/store.ts";
import { digest } from "../log/json.ts";
import type { DecisionReceipt, Effect } from "../log/receipt.ts";
import { Groups, total } from "../policy/groups.ts";
import { jsonOption, reading, storeOption } from "./inputs.ts";
import { count, refuse, say, sayJson, table } from "./output.ts";
import { rowOf } from "./replay.ts";

export function addPolicy(program: Command): void {
  const policy = program.command("policy").description("versions, shadows and the file's schema");

  policy
    .command("show")
    .description("print the policy behind a receipt's digest, checked against it")
    .argument("<digest>", "as in a receipt's verdict")
    .addOption(storeOption())
    .action(show);

  policy
    .command("shadow")
    .description("count the calls on which a shadow disagreed with the enforced guards")
    .addOption(storeOption())
    .addOption(jsonOption())
    .action(async ({ store, json }: { store: string; json?: boolean }) => {
      const found = await reading(store, disagreementsIn);
      if (json) return sayJson(found);
      const { verdicts, disagreements } = found;
      const rows = disagreements.map((each) =>
        rowOf(each, [each.guard, each.enforced, each.shadow, each.rules.join(", ")]),
      );
      say(
        `${count(total(disagreements), "disagreement")} in ${count(verdicts, "shadow verdict")}.`,
      );
      const head = ["CALLS", "GUARD", "ENFORCED", "SHADOW", "BY RULE", "RECEIPTS"];
      if (rows.length > 0) say("", ...table([head, ...rows]));
    });

  policy
    .command("schema")
    .description("print the JSON Schema of a policy file, for editors")
    .action(async () => sayJson((await import("../policy/document.ts")).jsonSchemaOfPolicy()));
}

async function show(wanted: string, { store }: { store: string }): Promise<void> {
  if (!/^[0-9a-f]{64}$/.test(wanted)) {
    throw new Error("A digest is 64 digits of lowercase hex. Copy it from a receipt's verdict");
  }
  const [text] = await reading(store, (opened) => opened.get([policyKey(wanted)]));
  if (text === undefined) return refuse("The store has no policy with this digest");
  if (digest(text) !== wanted) {
    return refuse("The stored text does NOT have this digest: it was changed, and is not shown");
  }
  sayJson(JSON.parse(text));
}

interface Disagreement {
  guard: string;
  enforced: Effect;
  shadow: Effect;
  rules: string[];
}

async function disagreementsIn(store: StoreReader): Promise<{
  verdicts: number;
  disagreements: ReturnType<Groups<Disagreement>["list"]>;
}> {
  const { decisionIn } = await import("../policy/replay.ts");
  const groups = new Groups<Disagreement>();
  let verdicts = 0;
  for await (const page of pages(store)) {
    for (const entry of page) {
      const receipt = decisionIn(entry);
      if (!receipt) refuse(`Receipt ${entry.index} is damaged. Run \`toolwarden audit verify\``);
      if (typeof receipt !== "object") continue;
      for (const { guard, shadow, rules = [] } of receipt.verdicts) {
        if (!shadow) continue;
        verdicts++;
        const enforced = enforcedIn(receipt);
        if (shadow !== enforced) groups.add({ guard, enforced, shadow, rules }, entry.index);
      }
    }
  }
  return { verdicts, disagreements: groups.list() };
}

/** A shadow meets none of these, so they are no disagreement. */
const OF_THE_COMMIT = ["limits", "approvals", "halt", "sessions"];

function enforcedIn({ verdicts }: DecisionReceipt): Effect {
  const said = verdicts.filter(({ guard }) => !OF_THE_COMMIT.includes(guard));
  const effects = ["error", "deny", "ask"] as const;
  return effects.find((effect) => said.some((each) => each.effect === effect)) ?? "allow";
}
