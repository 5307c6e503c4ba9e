// MCP's stdio framing, and the test that a message can be read in only one way.
import type { Readable, Writable } from "node:stream";
import Big from "big.js";
import { isRecord } from "../../log/json.ts";

export const PARSE_ERROR = -32700;
export const INVALID_REQUEST = -32600;
export const METHOD_NOT_FOUND = -32601;
export const INVALID_PARAMS = -32602;
export const INTERNAL_ERROR = -32603;
export const BAD_CALL = "tools/call takes a tool's name, and its arguments as an object";

const MAX_LINE_BYTES = 64 * 1024 * 1024;
const NEWLINE = 10;
const ENVELOPE = ["jsonrpc", "id", "method", "params", "result", "error"];

export type Id = string | number;
export type Message = Record<string, unknown>;

export interface Peer {
  readonly input: Readable;
  readonly output: Writable;
}

export function isRequestId(id: unknown): id is Id {
  return typeof id === "string" || Number.isSafeInteger(id);
}

/** Each line with its newline. Nothing more is read while `sink` is full. */
export async function* lines(input: Readable, sink: Writable): AsyncGenerator<Buffer> {
  let parts: Buffer[] = [];
  let size = 0;
  for await (const chunk of input as AsyncIterable<Buffer>) {
    for (let start = 0; start < chunk.length; ) {
      const end = chunk.indexOf(NEWLINE, start) + 1 || chunk.length;
      parts.push(chunk.subarray(start, end));
      size += end - start;
      start = end;
      if (size > MAX_LINE_BYTES) throw new Error("A message is over the limit of 64 MiB");
      if (chunk[end - 1] !== NEWLINE) break;
      yield Buffer.concat(parts);
      parts = [];
      size = 0;
    }
    if (sink.writableNeedDrain) await drained(sink);
  }
}

function drained(sink: Writable): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => {
      sink.off("drain", done).off("close", done);
      resolve();
    };
    sink.on("drain", done).on("close", done);
  });
}

export function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Why a server might read this valid JSON as another message than we do, if it might. */
export function ambiguityOf(text: string, message: Message): string | undefined {
  if (Object.keys(message).some((key) => !ENVELOPE.includes(key))) {
    return `A message may have only these keys: ${ENVELOPE.join(", ")}`;
  }
  if ("method" in message && typeof message.method !== "string") return "A method must be text";

  const isCall = message.method === "tools/call";
  const open: Set<string>[] = [];
  const tokens = /[{}":]|-?\d[\d.eE+-]*/g;
  let lastString = "";
  for (let found = tokens.exec(text); found; found = tokens.exec(text)) {
    const [token] = found;
    if (token === "{") open.push(new Set());
    else if (token === "}") open.pop();
    else if (token === '"') {
      tokens.lastIndex = endOfString(text, found.index);
      lastString = text.slice(found.index, tokens.lastIndex);
    } else if (token === ":") {
      const key: string = JSON.parse(lastString);
      if (open.at(-1)?.has(key)) return "An object has the same key twice. Send each key once";
      open.at(-1)?.add(key);
    } else if (isCall && !isExact(token)) {
      return "A number has more digits than can be checked exactly. Send it as text";
    }
  }
  return undefined;
}

function endOfString(text: string, start: number): number {
  let at = start + 1;
  while (text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
  return at + 1;
}

function isExact(number: string): boolean {
  const value = Number(number);
  return String(value) === number || (Number.isFinite(value) && new Big(number).eq(String(value)));
}

/** Some parsers, such as Go's, take `Path` for `path`: a field that no rule has looked at. */
export function hasLookalike(value: unknown, schema: unknown): boolean {
  if (!isRecord(schema)) return false;
  if (Array.isArray(value)) return value.some((item) => hasLookalike(item, schema.items));
  const { properties } = schema;
  if (!isRecord(value) || !isRecord(properties)) return false;
  const fold = (key: string): string => key.toUpperCase().toLowerCase();
  const folded = new Set(Object.keys(properties).map(fold));
  return Object.keys(value).some((key) =>
    Object.hasOwn(properties, key)
      ? hasLookalike(value[key], properties[key])
      : folded.has(fold(key)),
  );
}
