// Run it with `npx tsx examples/cedar/main.ts`.
import { guard } from "toolwarden";
import { cedar } from "./cedar-guard.ts";

const engine = cedar({
  tellers: 'permit (principal in Role::"teller", action == Action::"transfer", resource);',
  sanctions: 'forbid (principal, action, resource) when { context.args.to like "KP*" };',
});
const gate = guard([engine], {
  identify: () => ({ principal: { id: "teller-1", roles: ["teller"] } }),
  onDecision: ({ effect, receipt }) =>
    console.log(effect, receipt.verdicts[0]?.rules?.join() ?? ""),
});
const transfer = gate.wrap((_: object) => "Sent", { tool: "transfer" });

for (const args of [{ to: "DE89", amount: 50 }, { to: "KP01", amount: 50 }, { amount: 50 }]) {
  console.log(await transfer(args).catch((error: Error) => error.message));
}
