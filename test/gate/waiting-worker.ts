// Waits for an approval with nothing else to keep the process alive, and never closes its gate.
import { ask, createSigner, guard } from "toolwarden";
import { sqliteStore } from "toolwarden/sqlite";

const gate = guard([{ name: "asks", check: () => ask() }], {
  store: sqliteStore(process.argv[2]),
  signer: createSigner(process.env.TOOLWARDEN_KEY),
  identify: () => ({ principal: { id: "teller-1" } }),
  approvalWaitMs: 3_600_000,
});
console.log(await gate.wrap(() => "paid", { tool: "pay" })());
