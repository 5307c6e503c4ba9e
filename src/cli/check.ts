import { existsSync } from "node:fs";
import type { Command } from "commander";
import { PolicyError } from "../policy/error.ts";
import { jsonOption } from "./inputs.ts";
import { count, EXIT, refuse, say, sayJson } from "./output.ts";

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
  try {
    const { document, origin } = await readPolicyFile(file);
    const { rules, digest } = new CompiledPolicy(document, origin);
    if (json) sayJson({ ok: true, rules: rules.length, digest });
    else say(`${file} is valid: ${count(rules.length, "rule")}, digest ${digest}`);
  } catch (error) {
    if (!(error instanceof PolicyError)) throw error;
    if (!json) return refuse(error.message);
    sayJson({ ok: false, problems: error.problems });
    process.exitCode = EXIT.no;
  }
}
