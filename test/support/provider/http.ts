export interface Incoming {
  method: string;
  /** Without the provider's prefix. */
  path: string;
  query: URLSearchParams;
  headers: Record<string, string | string[] | undefined>;
  text: string;
}

export interface Answer {
  status: number;
  body?: unknown;
  /** Sent as server-sent events, in place of a body. */
  events?: AsyncIterable<object>;
  headers?: Record<string, string>;
}

/** Thrown from anywhere in a route to end it with this answer. */
export class Refusal extends Error {
  constructor(readonly answer: Answer) {
    super(`HTTP ${answer.status}`);
  }
}

export function refuse(status: number, detail: unknown, more?: object): never {
  throw new Refusal({ status, body: { detail, ...more } });
}

export function jsonBody(request: Incoming): Record<string, unknown> {
  let body: unknown;
  try {
    body = JSON.parse(request.text);
  } catch (error) {
    refuse(400, `Invalid JSON: ${(error as Error).message}`);
  }
  return isObject(body) ? body : refuse(400, "JSON body must be an object");
}

export function requiredQuery(request: Incoming, name: string): string {
  const missing = { type: "missing", loc: ["query", name], msg: "Field required", input: null };
  return request.query.get(name) ?? refuse(422, [missing]);
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
