import { join } from "node:path";
import Database from "better-sqlite3";
import { verifyLog } from "toolwarden";
import { sqliteStore } from "toolwarden/sqlite";
import type { Scene } from "../stage.ts";
import { say } from "../terminal.ts";

export const verifiedLog: Scene = {
  title: "An auditor checks the log, with only the public key",
  async play({ gate, settings: { logPath }, publicKey }) {
    await gate.flush();
    const log = new Database(logPath, { readonly: true });
    const rows = log.prepare("SELECT position, receipt FROM receipts ORDER BY position").all();
    log.close();
    for (const row of rows as { position: number; receipt: string }[]) {
      const { kind, effect, status, vote } = JSON.parse(row.receipt);
      say(`receipt ${row.position}`, `${kind}: ${effect ?? status ?? vote}`);
    }
    if (!(await audit(logPath, publicKey))) throw new Error("The untouched log did not verify");
  },
};

export const doctoredLog: Scene = {
  title: "Someone doctors a copy of the log",
  async play({ folder, settings: { logPath }, publicKey }) {
    const copyPath = join(folder, "doctored.db");
    const log = new Database(logPath, { readonly: true });
    await log.backup(copyPath);
    log.close();

    const copy = new Database(copyPath);
    const { changes } = copy
      .prepare(
        `UPDATE receipts SET receipt = json_set(receipt, '$.effect', 'allow')
         WHERE receipt ->> 'effect' = 'deny'`,
      )
      .run();
    copy.close();
    if (changes === 0) return say("forger", "finds no denial to hide: the model made no such call");

    say("forger", 'rewrites "deny" to "allow" with SQL');
    if (await audit(copyPath, publicKey)) throw new Error("The doctored log verified");
  },
};

async function audit(path: string, publicKey: string): Promise<boolean> {
  const store = sqliteStore(path);
  try {
    const result = await verifyLog(store, { publicKeys: [publicKey] });
    if (result.ok)
      say("auditor", `verified: ${result.size} receipts, signed and unchanged`, "good");
    else
      say("auditor", `caught at receipt ${result.damage.index}. ${result.damage.message}`, "bad");
    return result.ok;
  } finally {
    await store.close();
  }
}
