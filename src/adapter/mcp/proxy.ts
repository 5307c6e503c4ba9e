// Stands between an MCP client and a server, on their streams. It needs no SDK.
import { isUtf8 } from "node:buffer";
import { randomUUID } from "node:crypto";
import type { Identity } from "../../gate/call.ts";
import type { BoundTool, Gate } from "../../gate/gate.ts";
import { isId } from "../../gate/ids.ts";
import type { Admission } from "../../gate/path.ts";
import { isRecord } from "../../log/json.ts";
import { NO_TASKS, outcomeOf, type RefusalOptions, refusalResult } from "./refusal.ts";
import { Binder } from "./tools.ts";
import { type Answer, Upstream } from "./upstream.ts";
import {
  ambiguityOf,
  BAD_CALL,
  hasLookalike,
  type Id,
  INTERNAL_ERROR,
  INVALID_PARAMS,
  INVALID_REQUEST,
  isRequestId,
  lines,
  type Message,
  PARSE_ERROR,
  type Peer,
  parse,
} from "./wire.ts";

export interface ProxyOptions extends RefusalOptions {
  readonly gate: Pick<Gate, "bind">;
  readonly identity?: Identity;
  readonly approvalWaitMs?: number;
  /** Whether the client is shown this tool. A call to a hidden one is still decided. */
  shows(tool: string): boolean;
  log(line: string): void;
}

/** A request of the client's that we answer. */
interface Job {
  /** None for one that is refused, which cannot be cancelled. */
  readonly id?: Id;
  readonly stop: AbortController;
  isForwarded?: boolean;
  isCancelled?: boolean;
}

const LOOKALIKE = "A key differs from a known one only in case. Spell it as the schema does";

export class McpProxy {
  readonly #upstream: Upstream;
  readonly #binder: Binder;
  readonly #identity: Identity;
  readonly #jobs = new Map<Job, Promise<void>>();

  constructor(
    private readonly client: Peer,
    private readonly server: Peer,
    private readonly options: ProxyOptions,
  ) {
    this.#upstream = new Upstream(server.output);
    this.#binder = new Binder(options.gate, options.approvalWaitMs);
    this.#identity = { ...options.identity, session: options.identity?.session ?? randomUUID() };
  }

  /** Until the client's stream ends. No call starts after that. */
  async readClient(): Promise<void> {
    try {
      for await (const line of lines(this.client.input, this.server.output)) this.#fromClient(line);
    } finally {
      this.#stopUndecided();
    }
  }

  /** Until the server's stream ends, and every call is settled. */
  async readServer(): Promise<void> {
    try {
      for await (const line of lines(this.server.input, this.client.output)) this.#fromServer(line);
    } finally {
      this.#upstream.close();
      this.#stopUndecided();
      await Promise.all(this.#jobs.values());
    }
  }

  #stopUndecided(): void {
    for (const job of this.#jobs.keys()) if (!job.isForwarded) job.stop.abort();
  }

  #fromServer(line: Buffer): void {
    const text = line.toString();
    const message = parse(text);
    if (isRecord(message) && !("method" in message) && this.#upstream.isOurs(message.id)) {
      this.#upstream.hear(message, text);
      return;
    }
    const isNews = (each: unknown): boolean =>
      isRecord(each) && each.method === "notifications/tools/list_changed";
    if ([message].flat().some(isNews)) this.#upstream.forgetSchemas();
    this.client.output.write(line);
  }

  #fromClient(line: Buffer): void {
    const text = line.toString();
    if (text.trim() === "") return;
    const message = isUtf8(line) ? parse(text) : undefined;
    if (!isRecord(message)) {
      const why = "Send one JSON object to a line, in UTF-8. Batches are not relayed";
      const code = message === undefined ? PARSE_ERROR : INVALID_REQUEST;
      const parts = [message].flat().filter(isRecord);
      for (const part of parts) this.#refuse(part, code, why);
      if (parts.every((part) => idOf(part) === undefined)) this.#reject(null, code, why);
      return;
    }

    const { method, params } = message;
    const id = idOf(message);
    const isOurs = method === "tools/call" || method === "tools/list";
    const fault =
      ambiguityOf(text, message) ??
      (isOurs && id === undefined ? `${method} needs an id: text or a whole number` : undefined) ??
      (this.#upstream.isOurs(id) ? "This id is the proxy's own. Choose another" : undefined);
    if (fault) this.#refuse(message, INVALID_REQUEST, fault);
    else if (isOurs && id !== undefined) this.#start(id, method, params);
    else if (method === "notifications/cancelled" && this.#cancel(params)) return;
    // In valid JSON a carriage return is only space, but some servers end a line at it.
    else this.server.output.write(text.replace(/\r(?!\n)/g, " "));
  }

  /** A call that names its tool is answered once it has its receipt. */
  #refuse(message: Message, code: number, why: string): void {
    const { method, params } = message;
    const job: Job = { stop: new AbortController() };
    const work = this.#record(method === "tools/call" ? params : undefined, why)
      .then(() => this.#reject(idOf(message), code, why))
      .finally(() => this.#jobs.delete(job));
    this.#jobs.set(job, work);
  }

  async #record(params: unknown, why: string): Promise<void> {
    if (!isRecord(params) || !isId(params.name)) return;
    await this.#binder
      .refuse(params.name, why, { ...this.#identity, context: params })
      .catch((error: Error) => this.options.log(error.message));
  }

  #start(id: Id, method: string, params: unknown): void {
    const job: Job = { id, stop: new AbortController() };
    const work = (method === "tools/call" ? this.#call(job, params) : this.#list(job, params))
      .catch((error: Error) => this.#reject(id, INTERNAL_ERROR, error.message))
      .finally(() => this.#jobs.delete(job));
    this.#jobs.set(job, work);
  }

  #cancel(params: unknown): boolean {
    if (!isRecord(params)) return false;
    const jobs = [...this.#jobs.keys()].filter(
      ({ id }) => id !== undefined && id === params.requestId,
    );
    for (const job of jobs) {
      job.isCancelled = true;
      job.stop.abort(params.reason);
    }
    return jobs.length > 0;
  }

  async #list(job: Job, params: unknown): Promise<void> {
    this.#upstream.forgetSchemas();
    const answer = await this.#forward(job, "tools/list", params);
    const result = answer?.message.result;
    if (!isRecord(result) || !Array.isArray(result.tools)) return this.#relay(job, answer);
    const tools = result.tools.filter((tool) => isId(tool?.name) && this.options.shows(tool.name));
    if (tools.length === result.tools.length) this.#relay(job, answer);
    else if (!job.isCancelled) this.#send({ id: job.id, result: { ...result, tools } });
  }

  async #call(job: Job, params: unknown): Promise<void> {
    const refuse = (why: string): Promise<void> =>
      this.#record(params, why).then(() => this.#reject(job.id, INVALID_PARAMS, why));
    if (!isRecord(params)) return refuse(BAD_CALL);
    const { name, task } = params;
    const args = params.arguments ?? {};
    if (!isId(name) || !isRecord(args)) return refuse(BAD_CALL);
    if (task !== undefined) return refuse(NO_TASKS);

    let bound: BoundTool | undefined;
    let admission: Admission;
    try {
      const schema = await this.#upstream.schemaOf(name);
      if (hasLookalike(params, { properties: { name: {}, task: {}, arguments: schema } })) {
        return refuse(LOOKALIKE);
      }
      bound = this.#binder.bind(name, schema);
      const attempt = { ...this.#identity, context: params, signal: job.stop.signal };
      admission = await bound.admit(args, attempt);
    } catch (error) {
      const { message } = error as Error;
      if (!bound) await this.#record(params, message);
      this.options.log(`"${name}" did not run. ${message}`);
      if (!job.isCancelled) this.#send({ id: job.id, result: refusalResult(error, this.options) });
      return;
    }

    if (job.stop.signal.aborted || !this.server.output.writable) {
      admission.settle({ status: "not-started" });
      return this.#relay(job, undefined);
    }
    // Written anew from what the guards saw, the schema's defaults included.
    const checked = { ...params, arguments: admission.call.args };
    let answer: Answer | undefined;
    try {
      answer = await this.#forward(job, "tools/call", checked);
    } finally {
      admission.settle(outcomeOf(answer?.message.error ? undefined : answer?.message.result));
    }
    this.#relay(job, answer);
  }

  #forward(job: Job, method: string, params: unknown): Promise<Answer | undefined> {
    job.isForwarded = true;
    return this.#upstream.request(method, params, job.stop.signal);
  }

  #relay({ id, isCancelled }: Job, answer: Answer | undefined): void {
    if (isCancelled || id === undefined) return;
    if (answer) this.client.output.write(answer.textFor(id));
    else this.#reject(id, INTERNAL_ERROR, "The server closed before it answered");
  }

  /** What is no request gets no answer, and a line that cannot be read gets one under null. */
  #reject(id: Id | null | undefined, code: number, message: string): void {
    this.options.log(message);
    if (id !== undefined) this.#send({ id, error: { code, message } });
  }

  #send(message: Message): void {
    this.client.output.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }
}

/** The id to answer under, if the message is a request. */
function idOf({ id, method }: Message): Id | undefined {
  return method !== undefined && isRequestId(id) ? id : undefined;
}
