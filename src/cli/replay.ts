import type { Command } from "commander";
import { type Counted, total } from "../policy/groups.ts";
import type { Replay, Unknown } from "../policy/replay.ts";
import { id } from "./flags.ts";
import { jsonOption, reading, storeOption } from "./inputs.ts";
import { count, say, sayJson, table } from "./output.ts";
import { openPolicy } from "./policy-file.ts";

const WHY: Record<Unknown, string> = {
  erased: "its details are erased",
  masked: "a rule reads a masked field",
  provenance: "results are not kept, and the request does not settle a value's origin",
  history: "a rule reads the session's history",
  limit: "a limit is new, changed or gone, and totals are not replayed",
  schema: "the policy's schema differs, and applies only if the tool has none of its own",
  unjudged: "no policy judged it, or not the one of --against",
  several: "several policies judged it. Pick one with --against",
  damaged: "it is damaged. Run `toolwarden audit verify`",
};

interface Flags {
  store: string;
  against?: string;
  json?: boolean;
}

export function addReplay(program: Command): void {
  program
    .command("replay")
    .description("show which recorded decisions a policy would change; writes nothing")
    .argument("<policy>", "the candidate, a YAML or JSON file")
    .addOption(storeOption())
    .option("--against <digest>", "compare only with this recorded policy", id)
    .addOption(jsonOption())
    .action(async (file: string, { store, against, json }: Flags) => {
      const { policy } = await openPolicy(file);
      const { replay } = await import("../policy/replay.ts");
      const result = await reading(store, (opened) => replay(opened, policy, against));
      if (json) sayJson(result);
      else say(...report(result));
    });
}

function report({ decisions, unchanged, changed, unknown }: Replay): string[] {
  const [same, other, open] = [unchanged, total(changed), total(unknown)].map(number);
  const lines = [
    `${count(decisions, "decision")}: ${other} would change, ${same} would not, ${open} cannot be replayed.`,
  ];
  const ids = (rules: string[]): string => rules.join(", ") || "(none)";
  if (changed.length > 0) {
    const rows = changed.map((each) =>
      rowOf(each, [`${each.from} -> ${each.to}`, ids(each.rules), ids(each.was)]),
    );
    lines.push("", ...table([["CALLS", "CHANGE", "BY RULE", "WAS BY", "RECEIPTS"], ...rows]));
  }
  if (unknown.length > 0) {
    const rows = unknown.map((each) => rowOf(each, [WHY[each.why], each.rules.join(", ")]));
    lines.push("", ...table([["CALLS", "CANNOT BE REPLAYED", "RULE", "RECEIPTS"], ...rows]));
  }
  if (changed.length > 0) {
    lines.push(
      "",
      "These are the policy's verdicts. Limits, approvals and other guards come after.",
    );
  }
  return lines;
}

export function rowOf({ count: calls, samples }: Counted<object>, cells: string[]): string[] {
  return [number(calls), ...cells, samples.join(" ") + (calls > samples.length ? " ..." : "")];
}

function number(n: number): string {
  return n.toLocaleString("en-US");
}
