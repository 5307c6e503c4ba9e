// The proxy's own requests to the server. Their ids cannot be guessed, so no request of the
// client's, with whatever id, can be taken for the answer to a call.
import { randomUUID } from "node:crypto";
import type { Writable } from "node:stream";
import { isRecord } from "../../log/json.ts";
import { listSchemas, type Schemas } from "./tools.ts";
import { type Id, METHOD_NOT_FOUND, type Message } from "./wire.ts";

/** A server need not answer a request that was cancelled. This long, it still may. */
const CANCEL_GRACE_MS = 2000;
const LIST_TIMEOUT_MS = 30_000;

export interface Answer {
  readonly message: Message;
  /** The server's own text, which keeps every digit of its numbers, under another id. */
  textFor(id: Id): string;
}

export class Upstream {
  readonly #prefix = `${randomUUID()}-`;
  readonly #waiting = new Map<unknown, (line?: { message: Message; text: string }) => void>();
  #schemas?: Promise<Schemas>;
  #isClosed = false;

  constructor(private readonly output: Writable) {}

  /** Undefined if the server went away, or did not answer after the signal cancelled it. */
  request(method: string, params: unknown, signal: AbortSignal): Promise<Answer | undefined> {
    if (this.#isClosed) return Promise.resolve(undefined);
    const id = this.#prefix + randomUUID();
    this.#send({ id, method, params });
    return new Promise((resolve) => {
      let timer: NodeJS.Timeout | undefined;
      const cancel = (): void => {
        const reason = typeof signal.reason === "string" ? signal.reason : undefined;
        this.#send({ method: "notifications/cancelled", params: { requestId: id, reason } });
        timer = setTimeout(() => this.#waiting.get(id)?.(), CANCEL_GRACE_MS);
      };
      signal.addEventListener("abort", cancel);
      this.#waiting.set(id, (line) => {
        this.#waiting.delete(id);
        clearTimeout(timer);
        signal.removeEventListener("abort", cancel);
        resolve(
          line && {
            message: line.message,
            textFor: (theirs) => line.text.replaceAll(`"${id}"`, () => JSON.stringify(theirs)),
          },
        );
      });
    });
  }

  isOurs(id: unknown): boolean {
    return typeof id === "string" && id.startsWith(this.#prefix);
  }

  hear(message: Message, text: string): void {
    this.#waiting.get(message.id)?.({ message, text });
  }

  /** The tool's schema, if the server lists it. A name that is new to us is looked for afresh. */
  async schemaOf(tool: string): Promise<Message | undefined> {
    const known = this.#schemas;
    const schema = known && (await known).get(tool);
    if (schema) return schema;
    if (this.#schemas === known || !this.#schemas) this.#schemas = this.#list();
    return (await this.#schemas).get(tool);
  }

  forgetSchemas(): void {
    this.#schemas = undefined;
  }

  close(): void {
    this.#isClosed = true;
    for (const end of this.#waiting.values()) end();
  }

  async #list(): Promise<Schemas> {
    try {
      return await listSchemas(async (params) => {
        const signal = AbortSignal.timeout(LIST_TIMEOUT_MS);
        const answer = await this.request("tools/list", params, signal);
        if (!answer) throw new Error("The server did not answer tools/list");
        const { result, error } = answer.message;
        return isRecord(error) && error.code === METHOD_NOT_FOUND ? { tools: [] } : result;
      });
    } catch (error) {
      this.forgetSchemas();
      throw error;
    }
  }

  #send(message: Message): void {
    if (this.output.writable)
      this.output.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }
}
