import type { Command } from "commander";
import type { Call } from "../gate/call.ts";
import type { Guard } from "../gate/guard.ts";
import type { Allowance } from "../gate/limits/bill.ts";
import { addPersonFlags, id, type PersonFlags, personOf, text } from "./flags.ts";
import { jsonOption } from "./inputs.ts";
import { addGateFlags, NO_CALLS, usingGate } from "./open-gate.ts";
import { complain, say, sayJson, table } from "./output.ts";

interface Flags extends PersonFlags, Pick<Partial<Call>, "tool" | "tenant" | "agent" | "session"> {
  principal?: string;
  args?: string;
  facts?: string;
  json?: boolean;
}

export function addLimits(program: Command): void {
  const command = program
    .command("limits")
    .description("show what is left of a policy's limits, for a call like the one described")
    .argument("<policy>", "a YAML or JSON file");
  for (const key of ["tool", "tenant", "agent", "session", "principal"])
    command.option(`--${key} <id>`, `the call's ${key}`, id);
  addPersonFlags(command);
  for (const key of ["args", "facts"]) command.option(`--${key} <json>`, `the call's ${key}`, text);
  addGateFlags(command, "read").addOption(jsonOption()).action(limits);
}

async function limits(file: string, flags: Flags, command: Command): Promise<void> {
  const call = callOf(flags);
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

function callOf(flags: Flags): Partial<Call> {
  const { tool, tenant, agent, session, principal } = flags;
  const json = (name: "args" | "facts"): unknown => {
    try {
      return flags[name] === undefined ? undefined : JSON.parse(flags[name]);
    } catch {
      throw new Error(`--${name} must be JSON, such as '{"to":"acct-1"}'`);
    }
  };
  return {
    ...{ tool, tenant, agent, session, args: json("args"), facts: json("facts") },
    principal: principal === undefined ? undefined : personOf({ id: principal }, flags),
  };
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
