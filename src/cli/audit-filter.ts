import type { Command } from "commander";
import { type AuditFilter, EFFECTS, type FilterText, parseFilter } from "../audit/filter.ts";
import { id } from "./flags.ts";

/** Commander reads `--no-outcome` as `outcome: false`. */
export type FilterFlags = Omit<FilterText, "noOutcome"> & { outcome: boolean };

export const A_TIME = "a day or time in ISO 8601 (UTC), or how long ago, such as 7d";

/** These have no variables: one that was left set would hide receipts unseen. */
export function addFilterFlags(command: Command): Command {
  command
    .option("--from <time>", `from this on: ${A_TIME}`, id)
    .option("--to <time>", "before this time, or up to the end of this day", id);
  for (const key of ["tool", "principal", "tenant", "agent", "session"]) {
    command.option(`--${key} <id>`, `this ${key} only`, id);
  }
  return command
    .option("--effect <effect>", EFFECTS.join(", "), id)
    .option("--rule <id>", "calls that this rule or limit decided", id)
    .option("--reference <id>", "calls whose result had this reference", id)
    .option("--no-outcome", "allowed calls of which no outcome is recorded");
}

export function filterFrom(flags: FilterFlags): AuditFilter {
  return asFlag(() => parseFilter({ ...flags, noOutcome: !flags.outcome }));
}

/** A filter's error starts with the name of its field. */
export function asFlag<T>(parse: () => T): T {
  try {
    return parse();
  } catch (cause) {
    throw new Error(`--${(cause as Error).message}`, { cause });
  }
}
