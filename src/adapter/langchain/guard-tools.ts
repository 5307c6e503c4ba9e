import { isBaseMessage, ToolMessage } from "@langchain/core/messages";
import { StructuredTool, type StructuredToolInterface } from "@langchain/core/tools";
import { toJsonSchema } from "@langchain/core/utils/json_schema";
import type { ZodType } from "zod";
import { follow, type Reading, unlessStream } from "../../gate/follow.ts";
import {
  admitAll,
  behindFront,
  type Candidate,
  type GuardToolsOptions,
  guardedCopies,
  markFront,
} from "../../gate/front.ts";
import type { BoundTool, Gate } from "../../gate/gate.ts";
import { compileSchema, type JsonSchema } from "../../gate/schema.ts";
import { isRecord } from "../../log/json.ts";
import { type Config, pauseFor, withoutPauses } from "./pause.ts";

/** Every way to run a tool ends here, after the schema has parsed its input. */
type Seam = (input: unknown, runManager: unknown, config?: Config) => unknown;

interface Tool extends Pick<StructuredToolInterface, "schema"> {
  name?: string;
  type?: string;
  function?: { name?: string };
  _call?: Seam;
  responseFormat?: string;
  metadata?: { headlessTool?: boolean };
}

/** Returns a copy of every tool, with the gate in front of it. The tools given stay unguarded. */
export function guardTools<const Tools extends readonly object[]>(
  tools: Tools,
  gate: Pick<Gate, "bind">,
  options?: GuardToolsOptions,
): { -readonly [Place in keyof Tools]: Tools[Place] } {
  if (!Array.isArray(tools) || !tools.every(isRecord)) {
    throw new TypeError("guardTools takes a list of tools, as in guardTools([refund], gate)");
  }
  const candidates = (tools as readonly object[] as Tool[]).map(candidateOf);
  return guardedCopies(candidates, gate, options) as readonly object[] as Tools;
}

function candidateOf(tool: Tool): Candidate {
  const name = tool.name ?? tool.function?.name ?? tool.type ?? Object.keys(tool).join();
  return {
    name,
    tool,
    seam: tool._call,
    obstacle: obstacleIn(tool),
    // LangChain's own conversion drops what is noted on a transform, such as `secret`.
    schema: () =>
      "_zod" in tool.schema
        ? compileSchema(tool.schema as ZodType).json
        : (toJsonSchema(tool.schema) as JsonSchema),
    fronts(gates) {
      const own = behindFront(tool, "_call") as Seam;
      return { _call: markFront(frontOf(name, gates, own, readingOf(tool)), own) };
    },
  };
}

function obstacleIn(tool: Tool): string | undefined {
  if (!("invoke" in tool)) return "the provider or your own code runs it";
  if (typeof tool._call !== "function") return "it is a runnable. Call it from inside a tool()";
  if (tool.metadata?.headlessTool) return "the client runs it";
  // As a field, such as an arrow function, a method keeps the original as its `this`.
  const [rebound] =
    Object.entries(tool).find(
      ([key, value]) =>
        typeof value === "function" && key in StructuredTool.prototype && key !== "_call",
    ) ?? [];
  if (rebound) return `it has a field ${rebound} of its own, which may lead past the gate`;
  let invokes = 0;
  for (let each: object | null = tool; each; each = Object.getPrototypeOf(each)) {
    if (Object.hasOwn(each, "invoke")) invokes++;
  }
  return invokes > 1 ? "it has an invoke of its own, which may act before _call" : undefined;
}

function frontOf(name: string, gates: readonly BoundTool[], own: Seam, reading: Reading): Seam {
  const outcomeOf = unlessStream(reading);
  return async (input, runManager, config = {}) => {
    // A tool that takes bare text is shown to the model, and so to rules, as taking `input`.
    const args = typeof input === "string" || input === undefined ? { input } : input;
    const admission = await admitAll(gates, args, {
      context: config,
      signal: config.signal,
      isParsed: true,
      isCopyOfContext: (other) => other === runManager || isChildConfig(other, config),
      outcomeOf,
    }).catch((error) => pauseFor(error, name, config));
    const followed = await follow(withoutPauses(admission), reading, () =>
      own(input, runManager, config),
    );
    return "stream" in followed ? followed.stream : followed.result;
  };
}

const RUN_KEYS = ["callbacks", "runName", "runId"];

/** `tool()` gives its function the same config, under a run of its own. */
function isChildConfig(other: unknown, config: Config): boolean {
  return (
    isRecord(other) &&
    Object.entries({ ...other, ...config }).every(
      ([key]) => RUN_KEYS.includes(key) || other[key] === config[key as keyof Config],
    )
  );
}

/** A session reads the content that the model is given, out of whatever carries it. */
function readingOf({ responseFormat }: Tool): Reading {
  return {
    isStream: (result) => isRecord(result) && typeof result.next === "function",
    outcomeOf(returned) {
      const hasArtifact = responseFormat === "content_and_artifact" && Array.isArray(returned);
      const result: unknown = hasArtifact ? returned[0] : returned;
      const { lg_name: kind, update } = Object(result);
      const carried: unknown[] = kind === "Command" ? [update?.messages].flat() : [result];
      const message = carried
        .filter(isBaseMessage)
        .findLast((each) => ToolMessage.isInstance(each));
      if (!message) return { status: "ran", result };
      return message.status === "error"
        ? { status: "failed" }
        : { status: "ran", result: message.content };
    },
  };
}
