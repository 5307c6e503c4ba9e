import type { Command } from "commander";
import type { Halt, HaltOrder } from "../gate/halts.ts";
import type { HaltScope } from "../log/receipt.ts";
import { id, text } from "./flags.ts";
import { jsonOption } from "./inputs.ts";
import { addGateFlags, usingGate } from "./open-gate.ts";
import { EXIT, say, sayJson, table } from "./output.ts";

const SCOPES = ["agent", "tool", "principal", "tenant"] as const;

interface Flags extends HaltScope {
  reason?: string;
  by?: string;
  json?: boolean;
}

export function addHalt(program: Command): void {
  const descriptions = {
    halt: "stop the calls that match every id given, in every process; with none, all calls",
    resume: "lift the halt that was given exactly these ids",
  };
  for (const kind of ["halt", "resume"] as const) {
    const command = program.command(kind).description(descriptions[kind]);
    // These have no variables: one that was left set would change the order unseen.
    for (const key of SCOPES) command.option(`--${key} <id>`, `this ${key} only`, id);
    command
      .option("--reason <text>", "kept with the receipt", text)
      .option("--by <id>", "who gives the order", id);
    addGateFlags(command, "write")
      .addOption(jsonOption())
      .action((flags: Flags) => order(kind, flags, command));
  }

  addGateFlags(program.command("halts").description("list the halts in force"), "read")
    .addOption(jsonOption())
    .action(async ({ json }: Flags, command: Command) => {
      const halts = await usingGate(command, "read", (gate) => gate.halts());
      if (json) sayJson(halts);
      else say(...listHalts(halts));
    });
}

async function order(kind: "halt" | "resume", flags: Flags, command: Command): Promise<void> {
  const scope: HaltScope = {};
  for (const key of SCOPES) if (key in flags) scope[key] = flags[key];
  const given: HaltOrder = { ...scope, reason: flags.reason, via: "cli" };
  if (flags.by) given.by = { id: flags.by };
  const { changed, halts } = await usingGate(command, "write", async (gate) => ({
    changed: await gate[kind](given),
    halts: await gate.halts(),
  }));

  if (kind === "resume" && !changed) process.exitCode = EXIT.no;
  if (flags.json) return sayJson({ changed, halts });
  const what = nameOf(scope);
  if (kind === "halt") return say(`${changed ? "Halted" : "Already halted"}: ${what}.`);
  say(changed ? `Lifted the halt on ${what}.` : `There is no halt on exactly this: ${what}.`);
  if (halts.length > 0) say("Still halted:");
  say(...listHalts(halts));
}

function listHalts(halts: Halt[]): string[] {
  if (halts.length === 0) return ["Nothing is halted."];
  return table([
    ["SCOPE", "SINCE", "BY", "REASON"],
    ...halts.map(({ scope, time = "", by = "", reason = "" }) => [nameOf(scope), time, by, reason]),
  ]);
}

function nameOf(scope: HaltScope): string {
  const ids = SCOPES.filter((key) => scope[key]).map(
    (key) => `${key} ${JSON.stringify(scope[key])}`,
  );
  return ids.join(" and ") || "every call";
}
