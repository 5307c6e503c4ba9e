// A built tool hides its Zod schema. Newer SDKs show the parsed input to a callback just before
// `execute`, so a callback that throws gets us that input and runs nothing.
import { isDeepStrictEqual } from "node:util";
import {
  type FunctionTool,
  ModelBehaviorError,
  type RunContext,
  ToolTimeoutError,
  tool,
} from "@openai/agents";
import { isRecord } from "../../../log/json.ts";
import { dropOptionalNulls } from "./strict.ts";

export type Invoke = FunctionTool["invoke"];
export type Details = Parameters<Invoke>[2];

export interface Parser {
  /** What `execute` would get. Throws what the tool's schema throws. */
  parse(context: RunContext, input: string): Promise<unknown>;
  /** Details under which `execute` gets these values, even if a default differs each time. */
  pin(details: Details, parsed: unknown): Details;
}

interface Keys {
  readonly onParsed: symbol;
  readonly untimed: symbol;
}

const parsers = new WeakMap<Invoke, Promise<Parser | undefined>>();
let keys: Promise<Keys | undefined> | undefined;
let statics: ReadonlySet<WeakSet<object>> | undefined;
let sample: FunctionTool | undefined;

/** Undefined unless we have proof that a trial would stop short of this tool's `execute`. */
export function parserOf(invoke: Invoke): Promise<Parser | undefined> {
  const parser = parsers.get(invoke) ?? buildParser(invoke);
  parsers.set(invoke, parser);
  return parser;
}

/** The arguments that guards see, and what the tool's parser made them from. Throws on bad input. */
export async function readArguments(
  { strict, parameters }: FunctionTool,
  invoke: Invoke,
  context: RunContext,
  input: string,
): Promise<{ args: unknown; unparsed?: unknown }> {
  const sent: unknown = JSON.parse(input);
  const parser = await parserOf(invoke);
  if (parser) return { args: await parser.parse(context, input), unparsed: sent };
  if (strict) dropOptionalNulls(sent, parameters);
  return { args: sent };
}

/**
 * Newer SDKs pause on broken JSON unless they made `needsApproval` themselves, which they note in a
 * private WeakSet. We overhear that note, so that the model still hears of its mistake.
 */
export function keepStatic(own: object, front: object): void {
  if (!statics) {
    const { add } = WeakSet.prototype;
    const heard = new Set<WeakSet<object>>();
    try {
      WeakSet.prototype.add = function (value) {
        heard.add(this);
        return add.call(this, value);
      };
      harmlessTool(() => {});
    } finally {
      Reflect.set(WeakSet.prototype, "add", add);
    }
    statics = heard;
  }
  for (const set of statics) if (set.has(own)) set.add(front);
}

/** Whether `tool()` made this function itself, where the user gave none. */
export function isStock(key: "invoke" | "needsApproval", candidate: unknown): boolean {
  sample ??= harmlessTool(() => {});
  return String(candidate) === String(sample[key]);
}

async function buildParser(invoke: Invoke): Promise<Parser | undefined> {
  keys ??= findKeys();
  const found = await keys;
  if (!found || !isStock("invoke", invoke)) return undefined;
  // Another copy of the SDK has the same text, but other keys and other error classes.
  const refusal = await trial(invoke, found, {} as RunContext, "{").catch((error) => error);
  if (!(refusal instanceof ModelBehaviorError)) return undefined;
  return {
    parse: (context, input) => trial(invoke, found, context, input),
    pin(details, parsed) {
      const own = details && Reflect.get(details, found.onParsed);
      const onParsed = (again: unknown): void => {
        if (isRecord(again) && !isDeepStrictEqual(again, parsed)) {
          for (const key of Object.keys(again)) delete again[key];
          Object.defineProperties(again, Object.getOwnPropertyDescriptors(parsed));
        }
        own?.(again);
      };
      return Object.create(Object.prototype, {
        ...Object.getOwnPropertyDescriptors(details ?? {}),
        [found.onParsed]: { value: onParsed, enumerable: true },
      });
    },
  };
}

async function trial(invoke: Invoke, { onParsed, untimed }: Keys, run: RunContext, input: string) {
  // After a timeout, the SDK passes errors on without calling the user's errorFunction.
  const stop = new ToolTimeoutError({ toolName: "trial", timeoutMs: 1 });
  let parsed: unknown;
  const details = {
    signal: AbortSignal.abort(stop),
    [untimed]: true,
    [onParsed](value: unknown) {
      parsed = value;
      throw stop;
    },
  };
  await invoke(run, input, details).catch((error) => {
    if (error !== stop) throw error;
  });
  return parsed;
}

/** The SDK does not export its keys, so we watch a tool of our own read them, then try them on it. */
async function findKeys(): Promise<Keys | undefined> {
  let runs = 0;
  const { invoke } = harmlessTool(() => runs++);
  const read = new Map<string | undefined, symbol>();
  const get = (_target: object, key: string | symbol): undefined => {
    if (typeof key === "symbol") read.set(key.description, key);
  };
  await invoke({} as RunContext, "{}", new Proxy({}, { get }));
  const onParsed = read.get("openai.agents.functionToolParsedInputCallback");
  const untimed = read.get("functionToolTimeoutAlreadyEnforced");
  if (!onParsed || !untimed) return undefined;
  const parsed = await trial(invoke, { onParsed, untimed }, {} as RunContext, "{}");
  return parsed && runs === 1 ? { onParsed, untimed } : undefined;
}

function harmlessTool(execute: () => unknown): FunctionTool {
  const parameters = { type: "object", properties: {}, required: [] } as never;
  return tool({ name: "trial", description: "", parameters, execute }) as FunctionTool;
}
