import { Agent, run, tool } from "@openai/agents";
import { approvalsOf, guardAgent, resumeRun } from "toolwarden/openai-agents";
import { ScriptedModel } from "../support/scripted-model.ts";
import { adapterSuite } from "./suite.ts";

adapterSuite("OpenAI Agents SDK", {
  userOf: (run) => run.context.user,
  validatesFirst: true,
  replayCode: "RUN_ALREADY_RESUMED",
  start:
    ({ gate, name, schema, execute }) =>
    async (args, { user, signal }) => {
      const model = new ScriptedModel([{ tool: name, args }, "Done"]);
      const tools = [tool({ name, description: "Pays", parameters: schema, execute })];
      const agent = guardAgent(new Agent({ name: "clerk", model, tools }), gate);
      const options = { context: { user }, signal };
      const ending = (result) => {
        const [approval] = approvalsOf(result);
        if (!approval) return { result: model.toolResults[0] };
        const saved = result.state.toString();
        return {
          approval,
          resume: () => resumeRun(agent, saved, { gate, ...options }).then(ending),
        };
      };
      return ending(await run(agent, "Pay", options));
    },
});
