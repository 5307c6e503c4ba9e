import type { Command } from "commander";
import type { Guard } from "../gate/guard.ts";
import type { Allowance } from "../gate/limits/bill.ts";
import { addCallFlags, type CallFlags, callFrom } from "./flags.ts";
import { jsonOption } from "./inputs.ts";
import { addGateFlags, NO_CALLS, usingGate } from "./open-gate.ts";
import { complain, say, sayJson, table } from "./output.ts";

interface Flags extends CallFlags {
  json?: boolean;
}

export function addLimits(program: Command): void {
  const command = program
    .command("limits")
    .description("show what is left of a policy's limits, for a call like the one described")
    .argument("<policy>", "a YAML or JSON file");
  addCallFlags(command);
  addGateFlags(command, "read").addOption(jsonOption()).action(limits);
}

async function limits(file: string, flags: Flags, command: Command): Promise<void> {
  const call = callFrom(flags);
  const { CompiledPolicy } = await import("../policy/compile.ts");
  const { readPolicyFile } = await import("../policy/file.ts");
  const { limitsOf } = await import("../policy/judge.ts");
  const { document, origin } = await readPolicyFile(file);
  const policy = new CompiledPolicy(document, origin);
  const reader: Guard = { ...NO_CALLS, limits: (each, now) => limitsOf(policy, each, now) };
  const found = await usingGate(command, "read", (gate) => gate.limits(call), [reader]);

  const all = (call.tool === undefined ? policy : policy.rulesFor(call.tool)).limits;
  if (flags.json) sayJson(found);
  else if (all.length === 0) say("No limit applies.");
  else if (found.length > 0) say(...report(found, call.tenant));
  for (const limit of all.filter((each) => !found.some((shown) => shown.id === each.id))) {
    complain(
      `"${limit.id}" is not shown: its per or max needs more of the call, such as --principal or --args`,
    );
  }
}

function report(found: Allowance[], tenant: string | undefined): string[] {
  const rows = found.map(({ id, key = "", window, used, max, left }) => [
    ...[id, key, typeof window === "string" ? window : `${window.calendar} in ${window.zone}`],
    ...[used, max, left].map(String),
  ]);
  const lines = table([["LIMIT", "PER", "WINDOW", "USED", "MAX", "LEFT"], ...rows]);
  return tenant
    ? lines
    : [...lines, "For calls with no tenant. Give --tenant for a tenant's totals."];
}
