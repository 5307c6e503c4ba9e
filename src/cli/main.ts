#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { addApprovals } from "./approvals.ts";
import { addAudit } from "./audit.ts";
import { addCheck } from "./check.ts";
import { addCompliance } from "./compliance.ts";
import { addExplain } from "./explain.ts";
import { addHalt } from "./halt.ts";
import { addInit } from "./init.ts";
import { addLimits } from "./limits.ts";
import { addMcp } from "./mcp.ts";
import { addMigrate } from "./migrate.ts";
import { complain, EXIT } from "./output.ts";
import { addPolicy } from "./policy.ts";
import { addReplay } from "./replay.ts";
import { addServe } from "./serve.ts";

const program = new Command("toolwarden")
  .description("Guards an AI agent's tool calls, and checks the record that they leave.")
  .version(manifest.version)
  .showHelpAfterError("Add --help to see how the command is used.")
  .addHelpText("after", "\nExit status: 0 for yes, 1 for no, 2 for a wrong call.")
  .exitOverride();

addInit(program);
addCheck(program);
addExplain(program);
addReplay(program);
addPolicy(program);
addApprovals(program);
addLimits(program);
addHalt(program);
addAudit(program);
addServe(program);
addMcp(program);
addMigrate(program);
addCompliance(program);

// A reader that has seen enough, such as `head`, is no error.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") complain(error.message);
  process.exit(error.code === "EPIPE" ? process.exitCode : EXIT.wrongCall);
});

program.parseAsync().catch((error: Error) => {
  const isHelp = error instanceof CommanderError && error.exitCode === 0;
  if (!(error instanceof CommanderError)) complain(error.message);
  process.exitCode = isHelp ? EXIT.yes : EXIT.wrongCall;
});
