import { asSchema, type Tool, type ToolExecutionOptions, type ToolSet } from "ai";
import { type Followed, follow, type Reading, unlessStream } from "../../gate/follow.ts";
import {
  behindFront,
  type Candidate,
  type GuardToolsOptions,
  markFront,
  putFronts,
} from "../../gate/front.ts";
import type { BoundTool, Gate } from "../../gate/gate.ts";
import type { JsonSchema } from "../../gate/schema.ts";
import { isRecord } from "../../log/json.ts";
import { pausing } from "./pause.ts";
import { noteRefusal } from "./stop.ts";

type Options = ToolExecutionOptions<unknown>;
type Execute = (this: unknown, input: unknown, options: Options) => unknown;

/** Puts the gate in front of every tool. It changes them in place, and returns the set given. */
export function guardTools<Tools extends ToolSet>(
  tools: Tools,
  gate: Pick<Gate, "bind">,
  options?: GuardToolsOptions,
): Tools {
  if (!isRecord(tools) || !Object.values(tools).every(isRecord)) {
    throw new TypeError("guardTools takes tools by name, as in guardTools({ refund }, gate)");
  }
  const candidates = Object.entries(tools).map(([name, tool]) => candidateOf(name, tool as Tool));
  putFronts(candidates, gate, options);
  return tools;
}

function candidateOf(name: string, tool: Tool): Candidate {
  return {
    name,
    tool,
    seam: tool.execute,
    obstacle: obstacleIn(tool),
    schema() {
      const { jsonSchema } = asSchema(tool.inputSchema);
      if (!("then" in jsonSchema && typeof jsonSchema.then === "function")) {
        return jsonSchema as JsonSchema;
      }
      throw new TypeError(`The schema of "${name}" is a promise. Await it, then build the tool`);
    },
    fronts(bound) {
      // The SDK checks nothing against a bare `jsonSchema()`, so there the gate must.
      const isParsed = asSchema(tool.inputSchema).validate !== undefined;
      const execute = behindFront(tool.execute as Execute);
      const own = behindFront(tool.needsApproval);
      return {
        execute: markFront(frontOf(bound, execute, isParsed), execute),
        needsApproval: markFront(pausing(name, bound, own, isParsed), own),
      };
    },
  };
}

function obstacleIn(tool: Tool): string | undefined {
  if (tool.isProviderExecuted) return "the provider runs it";
  if (typeof tool.execute !== "function") return "it has no execute, so something else runs it";
  const { experimental_toolCaller: caller } = tool as {
    experimental_toolCaller?: { type: string };
  };
  const isRebuilt = caller?.type === "local" || Symbol.for("vercel.ai.toolSearch") in tool;
  return isRebuilt ? "the SDK replaces its execute for each run" : undefined;
}

const READING: Reading = {
  isStream: (result) => Symbol.asyncIterator in Object(result),
  outcomeOf: (result, last) => ({ status: "ran", result: last ? last.value : result }),
};
const outcomeOf = unlessStream(READING);

function frontOf(bound: BoundTool, execute: Execute, isParsed: boolean): Execute {
  async function start(tool: unknown, input: unknown, options: Options): Promise<Followed> {
    try {
      const attempt = { context: options, signal: options?.abortSignal, isParsed, outcomeOf };
      const admission = await bound.admitOuter(input, attempt);
      return await follow(admission, READING, () => execute.call(tool, input, options));
    } catch (error) {
      noteRefusal(options?.messages, error);
      throw error;
    }
  }

  // The SDK must be told at once whether a stream comes, and the tool cannot be asked before the gate.
  if (Object.prototype.toString.call(execute) === "[object AsyncGeneratorFunction]") {
    return async function* (input, options): AsyncGenerator<unknown, void> {
      const followed = await start(this, input, options);
      yield* "stream" in followed ? followed.stream : [followed.result];
    };
  }
  return async function (input, options) {
    const followed = await start(this, input, options);
    if ("result" in followed) return followed.result;
    let last: unknown;
    for await (last of followed.stream);
    return last;
  };
}
