import { z } from "zod";
import { isRecord } from "../log/json.ts";
import { providerUrl, type RequestOptions } from "./client.ts";
import { type Request, send } from "./http.ts";
import type { JsonObject } from "./json.ts";
import { type RequestCapability, resultOf, shapedResultOf } from "./reply.ts";

interface Capability {
  readonly name: string;
  readonly description: string;
  readonly location?: string;
}

export interface CapabilitySummary extends Capability {
  /** There only with a valid token; null without a grant. An expired grant still reads "active". */
  readonly grant_status?: string | null;
}

export interface CapabilityPage {
  readonly capabilities: readonly CapabilitySummary[];
  /** Absent on the last page. */
  readonly next_cursor?: number;
}

export interface CapabilityDescription extends Capability {
  readonly input_schema?: JsonObject;
  readonly output_schema?: JsonObject;
}

export interface ListCapabilitiesOptions extends RequestOptions {
  /** A substring of the name or the description, in any case. */
  readonly query?: string;
  readonly cursor?: number;
  readonly limit?: number;
}

export interface ExecuteCapabilityOptions extends RequestOptions {
  /** What `CapabilityNotGrantedError.requestCapability()` runs. */
  readonly requestCapability?: RequestCapability;
}

// Providers write an unset field as null, or leave it out.
export const unset = <T>(type: z.ZodType<T>) =>
  type.nullish().transform((value) => value ?? undefined);
const jsonSchema = unset(z.custom<JsonObject>(isRecord));
const capability = z.looseObject({
  name: z.string(),
  description: z.string(),
  location: unset(z.string()),
});
const DESCRIPTION = capability.extend({ input_schema: jsonSchema, output_schema: jsonSchema });
const PAGE = z.looseObject({
  capabilities: z.array(capability.extend({ grant_status: z.string().nullish() })),
  next_cursor: unset(z.int()),
});

/** One page of what a provider offers. */
export async function listCapabilities(
  provider: URL | string,
  options: ListCapabilitiesOptions = {},
): Promise<CapabilityPage> {
  const url = route(provider, "list");
  for (const key of ["query", "limit", "cursor"] as const) {
    if (options[key] !== undefined) url.searchParams.set(key, String(options[key]));
  }
  return read({ url }, PAGE, "list its capabilities", options);
}

export async function describeCapability(
  provider: URL | string,
  name: string,
  options: RequestOptions = {},
): Promise<CapabilityDescription> {
  const url = route(provider, "describe");
  url.searchParams.set("name", checkedId(name));
  return read({ url }, DESCRIPTION, `describe ${JSON.stringify(name)}`, options);
}

/** Executes a capability, with no gate in front, and returns whatever the provider answers. */
export async function executeCapability(
  provider: URL | string,
  name: string,
  args: JsonObject,
  options: ExecuteCapabilityOptions = {},
): Promise<unknown> {
  const action = `execute ${JSON.stringify(checkedId(name))}`;
  // A gateway skips every constraint of the grant when `arguments` is null or missing.
  if (!isRecord(args) || typeof args.toJSON === "function") {
    throw new TypeError(`To ${action}, pass its arguments as a plain object, or {} for none`);
  }
  const body = { capability: name, arguments: args };
  const reply = await send({ url: route(provider, "execute"), body }, options);
  const { requestCapability } = options;
  return resultOf(reply, { action, capability: name, args, requestCapability });
}

export function checkedId(id: unknown): string {
  if (typeof id === "string" && id !== "") return id;
  throw new TypeError("A capability's id must be a string that is not empty");
}

function route(provider: URL | string, name: string): URL {
  return new URL(`asap/capability/${name}`, providerUrl(provider));
}

/** Sends a request whose answer must have a known shape. */
export async function read<T>(
  request: Request,
  shape: z.ZodType<T>,
  action: string,
  options: RequestOptions,
): Promise<T> {
  return shapedResultOf(await send(request, options), shape, { action });
}
