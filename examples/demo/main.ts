import { Command } from "commander";
import { approvedPayment } from "./scenes/approval.ts";
import { doctoredLog, verifiedLog } from "./scenes/audit.ts";
import { allowedPayment, deniedPayment } from "./scenes/payments.ts";
import { withStage } from "./stage.ts";
import { heading } from "./terminal.ts";

const SCENES = [allowedPayment, deniedPayment, approvedPayment, verifiedLog, doctoredLog];

const command = new Command("npm run demo --")
  .option("--model <name>", "use this OpenAI model instead of a script; needs OPENAI_API_KEY")
  .option("--console", "serve the console on a store with history and waiting requests")
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
  .parse();
const { model, console: isConsole } = command.opts<{ model?: string; console?: boolean }>();
if (isConsole) {
  if (model !== undefined) command.error("--console runs no model. Leave --model out.");
  await (await import("./console.ts")).showConsole();
  process.exit(0);
}
if (model !== undefined && !process.env.OPENAI_API_KEY) {
  command.error("--model needs OPENAI_API_KEY. Set it, or leave --model out to use the script.");
}

console.log(
  "An agent pays through an ASAP bank on loopback, guarded by examples/demo/policy.yaml.",
);
console.log(`The model is ${model ?? "a script. For a live one: npm run demo -- --model NAME"}`);

try {
  await withStage(model, async (stage) => {
    for (const [index, scene] of SCENES.entries()) {
      heading(`${index + 1}. ${scene.title}`);
      await scene.play(stage);
    }
  });
} catch (error) {
  console.error(`\nThe demo stopped: ${error instanceof Error ? error.message : error}`);
  process.exitCode = 1;
}
