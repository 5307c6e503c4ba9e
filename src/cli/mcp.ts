import { Console } from "node:console";
import { type Command, InvalidArgumentError } from "commander";
import type { Gate } from "../gate/gate.ts";
import { isId, MAX_ID_LENGTH } from "../gate/ids.ts";
import { assertOption } from "../gate/options.ts";
import { parseDuration } from "../gate/time.ts";
import { addPersonFlags, id, type PersonFlags, personOf } from "./flags.ts";
import { addGateFlags, usingGate } from "./open-gate.ts";
import { complain } from "./output.ts";
import { openPolicy } from "./policy-file.ts";

interface Flags extends PersonFlags {
  policy: string;
  store?: string;
  config?: string;
  principal?: string;
  tenant?: string;
  agent?: string;
  session?: string;
  consoleUrl?: string;
  wait?: number;
  tellDenials?: boolean;
}

export function addMcp(program: Command): void {
  const command = program
    .command("mcp")
    .description("run an MCP server on stdio, behind a policy")
    .usage("--policy <file> [options] -- <command...>")
    .argument("<command...>", "the server's command and its arguments")
    .requiredOption("--policy <file>", "a YAML or JSON file", id)
    .option("--principal <id>", "whom the calls are for; mcp-client by default", id);
  addPersonFlags(command)
    .option("--tenant <id>", "the calls' tenant", id)
    .option("--agent <id>", "the calls' agent", id)
    .option("--session <id>", "the calls' session; a new one for each start by default", id)
    .option("--console-url <url>", "where a call that waits sends approvers", id)
    .option("--wait <duration>", "block this long for an approval, such as 45s", waitMs)
    .option("--tell-denials", "let the model read why a call was denied");
  addGateFlags(command, "create").action(mcp);
}

function waitMs(value: string): number {
  const ms = parseDuration(value);
  if (ms === undefined) throw new InvalidArgumentError("Write a duration, such as 45s or 5m.");
  assertOption("approvalWaitMs", ms);
  return ms;
}

async function mcp(server: string[], flags: Flags, command: Command): Promise<void> {
  // Stdout is the protocol's, even if a --config module logs.
  globalThis.console = new Console(process.stderr);
  const { proxyCommand } = await import("../adapter/mcp/child.ts");
  const { assertConsoleUrl } = await import("../adapter/mcp/refusal.ts");
  const { couldAllow, needsStore } = await import("../policy/reach.ts");
  const { principal = "mcp-client", tenant, agent, session, consoleUrl } = flags;
  if (![principal, tenant, agent, session].every((each) => each === undefined || isId(each))) {
    throw new Error(`An id can have at most ${MAX_ID_LENGTH} characters`);
  }
  assertConsoleUrl(consoleUrl);
  const identity = { principal: personOf({ id: principal }, flags), tenant, agent, session };
  const { policy, guard: rules } = await openPolicy(flags.policy);
  const log = (line: string): void => complain(`toolwarden: ${line}`);

  const serve = async (gate: Gate): Promise<void> => {
    process.exitCode = await proxyCommand(server, {
      ...{ gate, identity, consoleUrl, log },
      approvalWaitMs: flags.wait,
      tellModel: { denials: flags.tellDenials },
      shows: (tool) => couldAllow(policy, tool),
    });
  };
  if ((flags.store ?? flags.config) !== undefined) {
    return usingGate(command, "create", serve, [rules]);
  }
  if (needsStore(policy)) {
    throw new Error(
      "This policy has ask rules, limits or session rules. Give --store, and set TOOLWARDEN_KEY",
    );
  }
  log("There is no --store, so no receipts are kept");
  const { guard } = await import("../guard.ts");
  await serve(guard([rules]));
}
