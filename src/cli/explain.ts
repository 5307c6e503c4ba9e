import type { Command } from "commander";
import type { Answer } from "../policy/answers.ts";
import type { CallDocument } from "../policy/case-document.ts";
import { addCallFlags, type CallFlags, callFrom, text } from "./flags.ts";
import { jsonOption, readLines } from "./inputs.ts";
import { EXIT, say, sayJson, table } from "./output.ts";
import { openPolicy } from "./policy-file.ts";

interface Flags extends CallFlags {
  call?: string;
  request?: string;
  time?: string;
  json?: boolean;
}

export function addExplain(program: Command): void {
  const command = program
    .command("explain")
    .description("show what each rule says of one call, in a new session with nothing spent")
    .argument("<policy>", "a YAML or JSON file")
    .option("--call <file>", "the call as JSON; other flags replace its keys", text);
  addCallFlags(command)
    .option("--request <text>", "what the principal asked for", text)
    .option("--time <time>", "when, such as 2030-01-07T09:00:00Z; now by default", text)
    .addOption(jsonOption())
    .action(explain);
}

async function explain(file: string, flags: Flags): Promise<void> {
  const call = await callOf(flags);
  const { policy, guard, origin } = await openPolicy(file);
  const { groundsOf, Stage } = await import("../policy/stage.ts");
  const stage = new Stage(policy, guard, call.time ? Date.parse(call.time) : Date.now());
  const played = await stage.play(call).finally(() => stage.close());
  const { effect, reason } = played.decision;
  const decidedBy = groundsOf(played);
  const rules = played.answers.map((answer) => {
    const section = answer.kind === "limit" ? "limits" : "rules";
    const i = policy[section].findIndex(({ id }) => id === answer.id);
    return { ...answer, line: origin.lineOf([section, i]) };
  });
  process.exitCode = effect === "allow" ? EXIT.yes : EXIT.no;
  if (flags.json) return sayJson({ effect, reason, decidedBy, rules, digest: policy.digest });

  const rows = rules.map((rule) => [
    ...[String(rule.line), rule.kind, rule.id, describe(rule)],
    rule.when?.trim().replace(/\s*\n\s*/g, " ") ?? "",
  ]);
  if (rows.length > 0) say(...table([["LINE", "KIND", "ID", "GIVES", "WHEN"], ...rows]), "");
  else if (effect !== "error") say(`No rule is about the tool ${JSON.stringify(call.tool)}.`);
  for (const { id, error } of rules) if (error) say(`"${id}" cannot be evaluated: ${error}`);
  say(`${effect}: ${reason ?? `by ${decidedBy.map((id) => `"${id}"`).join(", ")}`}`);
}

function describe({ value, charge }: Answer): string {
  return charge ? `${charge.amount} of ${charge.max}` : String(value ?? "no answer");
}

async function callOf(flags: Flags): Promise<CallDocument> {
  const { isRecord } = await import("../log/json.ts");
  const { callSchema } = await import("../policy/case-document.ts");
  const { parseWith } = await import("../policy/document.ts");
  const { PolicyError, Problems } = await import("../policy/error.ts");
  const source = flags.call === undefined ? "{}" : await readLines(flags.call);
  let saved: unknown;
  try {
    saved = JSON.parse(source);
  } catch {
    // The parser's own message would quote an argument.
  }
  if (!isRecord(saved)) {
    throw new Error(`${flags.call} must be a JSON object, such as {"tool":"pay","args":{}}`);
  }
  const given = Object.entries({ ...callFrom(flags), request: flags.request, time: flags.time });
  const call = { ...saved, ...Object.fromEntries(given.filter(([, v]) => v !== undefined)) };
  if (call.tool === undefined) throw new Error("Name the tool with --tool, or in a --call file");
  try {
    return parseWith(callSchema, call, new Problems(call));
  } catch (cause) {
    if (!(cause instanceof PolicyError)) throw cause;
    const lines = cause.problems.map(({ message }) => `In the call, ${message}`);
    throw new Error(lines.join("\n"), { cause });
  }
}
