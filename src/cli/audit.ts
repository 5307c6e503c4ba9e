import { setFlagsFromString } from "node:v8";
import type { Command } from "commander";
import { CHECKPOINT_KEY } from "../gate/store.ts";
import { addErase } from "./audit-erase.ts";
import { addReading } from "./audit-read.ts";
import { addVerify } from "./audit-verify.ts";
import { addExport } from "./export.ts";
import { reading, storeOption } from "./inputs.ts";
import { refuse, say } from "./output.ts";

export function addAudit(program: Command): void {
  const audit = program.command("audit").description("read, check, export and erase from the log");
  // Little stays alive in a pass over the log, but V8 would let the heap grow to several times that.
  audit.hook("preAction", () => setFlagsFromString("--heap-growing-percent=30"));
  addReading(audit);
  addVerify(audit);
  audit
    .command("checkpoint")
    .description("print the signed head of the log, to keep somewhere else")
    .addOption(storeOption())
    .action(async ({ store }: { store: string }) => {
      const [note] = await reading(store, (opened) => opened.get([CHECKPOINT_KEY]));
      if (note === undefined) refuse("The store has no checkpoint: nothing is recorded in it yet");
      else say(note.trimEnd());
    });
  addExport(audit);
  addErase(audit);
}
