import type { Command } from "commander";
import { formatProblem, PolicyError } from "../policy/error.ts";
import { jsonOption } from "./inputs.ts";
import { complain, count, EXIT, refuse, say, sayJson } from "./output.ts";
import { openPolicy } from "./policy-file.ts";

export function addCheck(program: Command): void {
  program
    .command("check")
    .description("check a policy file, and run its tests")
    .argument("<policy>", "a YAML or JSON file")
    .addOption(jsonOption())
    .action(async (file: string, { json = false }: { json?: boolean }) => {
      await check(file, json).catch((error) => {
        if (!(error instanceof PolicyError)) throw error;
        if (!json) return refuse(error.message);
        sayJson({ ok: false, problems: error.problems });
        process.exitCode = EXIT.no;
      });
    });
}

async function check(file: string, json: boolean): Promise<void> {
  const { policy, guard, origin } = await openPolicy(file);
  const { warningsOf } = await import("../policy/warnings.ts");
  const { runCases } = await import("../policy/cases.ts");
  const { rules, limits, digest } = policy;
  const warnings = warningsOf(policy.document, origin);
  const report = await runCases(policy, guard, origin);
  const { cases, failures, untouched } = report;
  const ok = failures.length === 0;
  if (!ok) process.exitCode = EXIT.no;
  if (json) {
    return sayJson({ ok, rules: rules.length, limits: limits.length, digest, warnings, ...report });
  }

  for (const warning of warnings) complain(`Warning: ${formatProblem(warning)}`);
  for (const failure of failures) complain(formatProblem(failure));
  if (!ok) return complain(`${file} fails ${failures.length} of ${count(cases, "case")}`);
  const counts = `${count(rules.length, "rule")}, ${count(limits.length, "limit")}`;
  say(`${file} is valid: ${counts}, digest ${digest}`);
  if (cases === 0) say("It has no tests.");
  else say(`${count(cases, "case")} passed.`, ...untouched.map(formatProblem));
}
