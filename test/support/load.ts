// A process that makes guarded calls, and notes each one that ran: `load.ts STORE CALLS [BYTES]`.
import { writeSync } from "node:fs";
import { allow, createSigner, guard } from "toolwarden";
import { sqliteStore } from "toolwarden/sqlite";

const [path, calls, bytes = "0"] = process.argv.slice(2);
const gate = guard([{ name: "open", check: allow }], {
  store: sqliteStore(path),
  signer: createSigner(process.env.TOOLWARDEN_KEY),
});
const call = gate.wrap(({ id }) => writeSync(1, `${id}\n`), { tool: "pay" });

let next = 0;
async function lane() {
  while (next < Number(calls)) {
    const args = { id: `${process.pid}-${next++}`, padding: "x".repeat(Number(bytes)) };
    await call(args).catch((error) => console.error(error.failure, error.message));
  }
}
await Promise.all(Array.from({ length: 8 }, lane));
