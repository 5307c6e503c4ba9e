import { type Command, Option } from "commander";
import { isRecord } from "../log/json.ts";
import { jsonOption } from "./inputs.ts";
import { EXIT, say, sayJson, table } from "./output.ts";

interface Flags {
  agentJwt?: string;
  execute?: string;
  args?: string;
  json?: boolean;
}

export function addCompliance(program: Command): void {
  program
    .command("compliance")
    .description("check that an ASAP provider works with our client and tools")
    .argument("<provider>", "its URL")
    .addOption(new Option("--agent-jwt <token>", "an unused token").env("TOOLWARDEN_AGENT_JWT"))
    .option("--execute <capability>", "a capability that is safe to run, up to three times")
    .option("--args <json>", "its arguments; {} by default")
    .addOption(jsonOption())
    .action(compliance);
}

async function compliance(provider: string, flags: Flags): Promise<void> {
  const { agentJwt, execute: capability } = flags;
  if (capability === undefined && flags.args !== undefined) {
    throw new Error("--args needs --execute, to name the capability");
  }
  const safe = capability === undefined ? undefined : { capability, args: parseArgs(flags.args) };
  const { checkProvider } = await import("./compliance-checks.ts");
  const checks = await checkProvider(provider, agentJwt, safe);

  const failed = checks.filter(({ result }) => result === "fail").length;
  const passed = checks.filter(({ result }) => result === "pass").length;
  process.exitCode = failed === 0 ? EXIT.yes : EXIT.no;
  if (flags.json) return sayJson({ ok: failed === 0, checks });
  const rows = checks.map(({ result, check, note }) => [result.toUpperCase(), check, note]);
  const skipped = checks.length - passed - failed;
  say(...table(rows), "", `${passed} passed, ${failed} failed, ${skipped} skipped`);
}

function parseArgs(text = "{}"): Record<string, unknown> {
  try {
    const args: unknown = JSON.parse(text);
    if (isRecord(args)) return args;
  } catch {}
  throw new Error(`--args must be a JSON object, such as '{"message":"hello"}'`);
}
