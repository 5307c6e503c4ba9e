import { asSchema, type Tool, type ToolExecutionOptions, type ToolSet } from "ai";
import { type Followed, follow, type Reading, unlessStream } from "../../gate/follow.ts";
import {
  admitAll,
  behindFront,
  type Candidate,
  type GuardToolsOptions,
  guardedCopies,
  markFront,
} from "../../gate/front.ts";
import type { BoundTool, Gate } from "../../gate/gate.ts";
import type { JsonSchema } from "../../gate/schema.ts";
import { isRecord } from "../../log/json.ts";
import { pausing } from "./pause.ts";
import { noteRefusal } from "./stop.ts";

type Options = ToolExecutionOptions<unknown>;
type Execute = (input: unknown, options: Options) => unknown;

/** As methods of a class, these may read private fields, which a copy lacks. */
const HOOKS = ["toModelOutput", "onInputStart", "onInputDelta", "onInputAvailable"] as const;

/** Returns a copy of every tool, with the gate in front of it. The tools given stay unguarded. */
export function guardTools<Tools extends ToolSet>(
  tools: Tools,
  gate: Pick<Gate, "bind">,
  options?: GuardToolsOptions,
): Tools {
  if (!isRecord(tools) || !Object.values(tools).every(isRecord)) {
    throw new TypeError("guardTools takes tools by name, as in guardTools({ refund }, gate)");
  }
  const candidates = Object.entries(tools).map(([name, tool]) => candidateOf(name, tool as Tool));
  const copies = guardedCopies(candidates, gate, options);
  return Object.fromEntries(candidates.map(({ name }, i) => [name, copies[i]])) as Tools;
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
    fronts(gates) {
      // The SDK checks nothing against a bare `jsonSchema()`, so there the gate must.
      const isParsed = asSchema(tool.inputSchema).validate !== undefined;
      const execute = behindFront(tool, "execute") as Execute;
      const own = behindFront(tool, "needsApproval");
      const methods = HOOKS.filter((key) => tool[key] && !Object.hasOwn(tool, key));
      return {
        ...Object.fromEntries(methods.map((key) => [key, behindFront(tool, key)])),
        execute: markFront(frontOf(gates, execute, isParsed), execute),
        needsApproval: markFront(pausing(name, gates, own, isParsed), own),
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

function frontOf(gates: readonly BoundTool[], execute: Execute, isParsed: boolean): Execute {
  async function start(input: unknown, options: Options): Promise<Followed> {
    try {
      const attempt = { context: options, signal: options?.abortSignal, isParsed, outcomeOf };
      const admission = await admitAll(gates, input, attempt);
      return await follow(admission, READING, () => execute(input, options));
    } catch (error) {
      noteRefusal(options?.messages, error);
      throw error;
    }
  }

  // The SDK must be told at once whether a stream comes, and the tool cannot be asked before the gate.
  if (Object.prototype.toString.call(execute) === "[object AsyncGeneratorFunction]") {
    return async function* (input, options): AsyncGenerator<unknown, void> {
      const followed = await start(input, options);
      yield* "stream" in followed ? followed.stream : [followed.result];
    };
  }
  return async (input, options) => {
    const followed = await start(input, options);
    if ("result" in followed) return followed.result;
    let last: unknown;
    for await (last of followed.stream);
    return last;
  };
}
