import { existsSync } from "node:fs";
import type { Command } from "commander";
import { formatProblem, PolicyError } from "../policy/error.ts";
import { jsonOption } from "./inputs.ts";
import { complain, count, EXIT, refuse, say, sayJson } from "./output.ts";

export function addCheck(program: Command): void {
  program
    .command("check")
    .description("check a policy file")
    .argument("<policy>", "a YAML or JSON file")
    .addOption(jsonOption())
    .action(check);
}

async function check(file: string, { json }: { json?: boolean }): Promise<void> {
  if (!existsSync(file)) throw new Error(`${file}: there is no such file`);
  const { CompiledPolicy } = await import("../policy/compile.ts");
  const { readPolicyFile } = await import("../policy/file.ts");
  const { warningsOf } = await import("../policy/warnings.ts");
  try {
    const { document, origin } = await readPolicyFile(file);
    const compiled = new CompiledPolicy(document, origin);
    const { rules, limits, digest } = compiled;
    const warnings = warningsOf(compiled.document, origin);
    if (json) {
      return sayJson({ ok: true, rules: rules.length, limits: limits.length, digest, warnings });
    }
    for (const warning of warnings) complain(`Warning: ${formatProblem(warning)}`);
    const counts = `${count(rules.length, "rule")}, ${count(limits.length, "limit")}`;
    say(`${file} is valid: ${counts}, digest ${digest}`);
  } catch (error) {
    if (!(error instanceof PolicyError)) throw error;
    if (!json) return refuse(error.message);
    sayJson({ ok: false, problems: error.problems });
    process.exitCode = EXIT.no;
  }
}
