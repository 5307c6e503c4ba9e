import { randomUUID } from "node:crypto";
import { isGateError } from "../../gate/errors.ts";
import type { BoundTool, Gate } from "../../gate/gate.ts";
import { isId } from "../../gate/ids.ts";
import { assertKnownKeys } from "../../gate/known-keys.ts";
import type { OuterAdmission, OuterAttempt } from "../../gate/outer.ts";
import { printable } from "../../gate/plain-text.ts";
import { compileSchema, type JsonSchema, type Schema } from "../../gate/schema.ts";
import { isRecord } from "../../log/json.ts";
import {
  assertConsoleUrl,
  errorResult,
  NO_TASKS,
  outcomeOf,
  type RefusalOptions,
  refusalResult,
} from "./refusal.ts";
import {
  type Extra,
  type Handler,
  intercept,
  type LowServer,
  type Parsed,
  type Parser,
  type Request,
  seamsOf,
  takeParser,
} from "./seams.ts";
import { Binder, listSchemas } from "./tools.ts";
import { BAD_CALL, INVALID_PARAMS } from "./wire.ts";

export type GuardServerOptions = RefusalOptions;

const NO_SCHEMA = "The tool's schema is unusable, or does not fit the policy";

// A registered symbol, so that the ESM and CommonJS builds see each other's work.
const FRONT = Symbol.for("toolwarden.mcp");
/** By gate, since a host may build a server for each request. */
const binders = new WeakMap<object, Binder>();

/**
 * Puts the gate in front of every tool of an `McpServer` or a `Server`, whenever it is registered.
 * It changes the server in place, and returns it.
 */
export function guardServer<S extends { connect(transport: never): Promise<void> }>(
  server: S,
  gate: Pick<Gate, "bind">,
  options: GuardServerOptions = {},
): S {
  if (!isRecord(gate) || typeof gate.bind !== "function") {
    throw new TypeError("guardServer takes what guard([...]) returns as its second argument");
  }
  assertKnownKeys("guardServer", options, ["tellModel", "consoleUrl"]);
  assertKnownKeys("tellModel", options.tellModel ?? {}, ["denials"]);
  if (typeof (options.tellModel?.denials ?? false) !== "boolean") {
    throw new TypeError("tellModel.denials must be true or false");
  }
  assertConsoleUrl(options.consoleUrl);

  const { low, high } = seamsOf(server);
  const marked: LowServer & { [FRONT]?: Front } = low;
  marked[FRONT] ??= new Front(low, gate, structuredClone(options));
  if (marked[FRONT].gate !== gate) {
    throw new TypeError("Another gate guards this server. Put all the guards in one gate");
  }
  if (high) marked[FRONT].parser ??= takeParser(high);
  return server;
}

class Front {
  parser?: Parser;
  readonly #binder: Binder;
  /** By Zod schema and name: an McpServer converts every tool's schema each time that it lists. */
  readonly #registered = new WeakMap<object, Map<string, BoundTool>>();
  readonly #sessions = new WeakMap<object, string>();

  constructor(
    private readonly low: LowServer,
    readonly gate: Pick<Gate, "bind">,
    private readonly options: RefusalOptions,
  ) {
    this.#binder = binders.get(gate) ?? new Binder(gate);
    binders.set(gate, this.#binder);
    intercept(low, (request, extra, handler) => this.#call(request, extra, handler));
  }

  async #call(request: Request, extra: Extra, handler: Handler): Promise<unknown> {
    const { name, arguments: sent = {}, task } = request.params ?? {};
    if (!isId(name)) throw invalid(BAD_CALL);
    const attempt: OuterAttempt = {
      context: extra,
      signal: extra.signal,
      session: this.#sessionOf(extra),
      // A `wrap` inside leaves the outcome to us: the server may yet refuse its result.
      outcomeOf: () => undefined,
    };
    if (!isRecord(sent) || task !== undefined) {
      const why = isRecord(sent) ? NO_TASKS : BAD_CALL;
      await this.#binder.refuse(name, why, attempt);
      throw invalid(why);
    }

    let parsed: Parsed | undefined;
    try {
      parsed = await this.parser?.parse(name, sent);
    } catch (error) {
      // The SDK's words may quote a value, so only the client gets them.
      await this.#binder.refuse(name, "args misses the tool's schema", attempt);
      const text = error instanceof Error ? error.message : String(error);
      return errorResult(text, { code: "GUARD_FAILED" });
    }

    let bound: BoundTool | undefined;
    let admission: OuterAdmission;
    try {
      bound = await this.#bound(name, parsed, extra);
      admission = await (parsed
        ? bound.admitOuter(parsed.args ?? {}, { ...attempt, unparsed: sent })
        : bound.admitOuter(sent, attempt));
    } catch (error) {
      if (!bound) await this.#binder.refuse(name, NO_SCHEMA, attempt);
      warnOfFault(name, error);
      return refusalResult(error, this.options);
    }

    const { settle, call } = admission;
    const args = parsed ? sent : structuredClone(call.args);
    const checked = { ...request, params: { ...request.params, arguments: args } };
    const run = (): Promise<unknown> => admission.enclose(() => handler(checked, extra));
    try {
      const result = await (this.parser ? this.parser.pin(parsed, run) : run());
      settle(outcomeOf(result));
      return result;
    } catch (error) {
      settle({ status: "failed", error });
      throw error;
    }
  }

  async #bound(name: string, parsed: Parsed | undefined, extra: Extra): Promise<BoundTool> {
    const source = parsed && (parsed.zod ?? parsed.tool);
    const known = source && this.#registered.get(source)?.get(name);
    if (known) return known;
    const list = this.low._requestHandlers.get("tools/list");
    const schemas =
      list && (await listSchemas((params) => list({ method: "tools/list", params }, extra)));
    const bound = this.#binder.bind(name, fuller(schemas?.get(name), parsed?.zod));
    if (source && parsed.zod === parsed.tool.inputSchema) {
      this.#registered.set(source, (this.#registered.get(source) ?? new Map()).set(name, bound));
    }
    return bound;
  }

  /** Stateless HTTP has a transport for each request. As sessions, those would forget every call. */
  #sessionOf({ sessionId, requestInfo }: Extra): string | undefined {
    const { transport } = this.low;
    if (sessionId !== undefined || requestInfo || !transport) return sessionId;
    if (!this.#sessions.has(transport)) this.#sessions.set(transport, randomUUID());
    return this.#sessions.get(transport);
  }
}

/** A union or a transform is listed with no fields, so no rule would fit it and no secret be masked. */
function fuller(listed: JsonSchema | undefined, zod: object | undefined): JsonSchema | undefined {
  if (!zod || Object.keys(listed?.properties ?? {}).length > 0) return listed;
  return "_zod" in zod ? compileSchema(zod as Schema).json : undefined;
}

function invalid(message: string): Error {
  return Object.assign(new Error(message), { code: INVALID_PARAMS });
}

/** The client is not told the cause, and nothing is thrown to the host. */
function warnOfFault(tool: string, error: unknown): void {
  const isRoutine =
    isGateError(error) &&
    (error.code !== "GUARD_FAILED" || ["arguments", "aborted"].includes(error.failure));
  if (isRoutine) return;
  const cause = error instanceof Error ? error.message : "unknown";
  process.emitWarning(printable(`A call to "${tool}" was refused: ${cause}`), "ToolwardenWarning");
}
