import type { z } from "zod";
import { ApprovalRequiredError, CapabilityNotGrantedError } from "../gate/errors.ts";
import { MAY_HAVE_RUN, type Reply } from "./attempt.ts";
import { type ConstraintViolation, FatalError, RecoverableError, rpcError } from "./errors.ts";
import { asObject, asString, type JsonObject } from "./json.ts";

export type RequestCapability = (requiredCapability: string) => void | Promise<void>;

/** What was asked of the provider, so that an error can say so. */
export interface Subject {
  /** Completes "The provider refused to ...". */
  readonly action: string;
  readonly capability?: string;
  /** Kept out of every message. */
  readonly args?: unknown;
  readonly requestCapability?: RequestCapability;
}

const CODES: Readonly<Record<number, string>> = {
  401: "UNAUTHENTICATED",
  403: "FORBIDDEN",
  404: "NOT_FOUND",
};

const MENDS: ReadonlyMap<unknown, string> = new Map([
  ["Authentication required", ". Set agentJwt"],
  ["jti replay detected", ". A token works once: make agentJwt a function that signs a new one"],
]);

const LONGEST_QUOTE = 300;

/** The value in a reply, out of its JSON-RPC wrapper if it has one. A refusal is thrown. */
export function resultOf(reply: Reply, subject: Subject): unknown {
  const body = asObject(reply.body);
  const isRpc = body.jsonrpc === "2.0";
  if (reply.status >= 300 || (isRpc && body.error != null)) throw refusal(reply, body, subject);
  return isRpc && "result" in body ? body.result : reply.body;
}

/** The value in a reply, which must have this shape. */
export function shapedResultOf<T>(reply: Reply, shape: z.ZodType<T>, subject: Subject): T {
  const parsed = shape.safeParse(resultOf(reply, subject));
  if (parsed.success) return parsed.data;
  const where = parsed.error.issues[0]?.path.join(".") || "the body";
  const mend = `. Check the provider's URL${subject.args === undefined ? "" : MAY_HAVE_RUN}`;
  throw new FatalError({
    taxonomyCode: "BAD_REPLY",
    message: `Asked to ${subject.action}, the provider did not answer in ASAP (at ${where})${mend}`,
    status: reply.status,
  });
}

function refusal({ status, retryAfterMs }: Reply, body: JsonObject, subject: Subject): Error {
  const error = asObject(body.error);
  const data = asObject(error.data);
  const said = quotable(error.message ?? body.message ?? detailOf(body), subject.args);
  const refused = `The provider refused to ${subject.action}`;
  const message = `${refused} (HTTP ${status})${said ? `: ${JSON.stringify(said)}` : ""}`;

  if (status === 429) {
    return new RecoverableError({
      code: "RATE_LIMITED",
      message,
      status,
      retryAfterMs,
      details: data,
    });
  }
  if (body.error === "constraint_violated") {
    const violations = violationsOf(body);
    const broken = violations.map(({ field, operator }) => `${field} (${operator})`).join(", ");
    return new RecoverableError({
      code: "CONSTRAINT_VIOLATED",
      message: `${refused}: the grant's constraints are not met by ${broken || "the arguments"}`,
      status,
      violations,
    });
  }
  if (error.code === "capability_not_granted") {
    const required = asString(data.required_capability) ?? subject.capability;
    if (required) return new CapabilityNotGrantedError(required, subject.requestCapability);
  }
  if (error.code === "approval_required") {
    return new ApprovalRequiredError(
      said ?? `The provider needs an approval to ${subject.action}`,
      {
        reason: asString(data.reason),
        approval_url: asString(data.approval_url),
      },
    );
  }
  if (body.jsonrpc === "2.0" && typeof error.code === "number") {
    const headline = said ?? `${refused} (JSON-RPC ${error.code})`;
    const details = withoutValues(data, subject.args);
    return rpcError(error.code, headline + causeOf(details), details, status);
  }
  // An overloaded gateway sends the same data with no JSON-RPC wrapper.
  if (typeof body.rpc_code === "number") {
    return rpcError(body.rpc_code, message, withoutValues(body, subject.args), status);
  }

  const taxonomyCode =
    CODES[status] ?? (status >= 400 && status < 500 ? "BAD_REQUEST" : "PROVIDER_FAILED");
  return new FatalError({
    taxonomyCode,
    message:
      taxonomyCode === "PROVIDER_FAILED"
        ? message.replace("refused", "failed")
        : message + (MENDS.get(body.detail) ?? ""),
    status,
    retryAfterMs,
    details: { detail: said, requestId: asString(body.request_id ?? error.request_id) },
  });
}

/** A validation failure lists its problems, each with the input that it refused. That is dropped. */
function detailOf({ detail, error }: JsonObject): unknown {
  if (!Array.isArray(detail)) return detail ?? error;
  return detail
    .map(asObject)
    .map(({ loc, msg }) => `${[loc].flat().map(asString).join(".")}: ${asString(msg)}`)
    .join("; ");
}

/** An RPC error's data, less the refused input and any sentence that repeats an argument. */
function withoutValues(data: JsonObject, args: unknown): JsonObject {
  const kept = { ...data };
  for (const key of ["message", "error"]) {
    if (typeof kept[key] === "string" && !quotable(kept[key], args)) delete kept[key];
  }
  if (Array.isArray(data.validation_errors)) {
    kept.validation_errors = data.validation_errors
      .map(asObject)
      .map(({ type, loc, msg }) => ({ type, loc, msg: quotable(msg, args) ?? "not valid" }));
  }
  return kept;
}

/** JSON-RPC's own errors say only "Invalid params" or the like, and keep the cause in their data. */
function causeOf({ validation_errors, error, message, supported }: JsonObject): string {
  if (message !== undefined) return "";
  const cause = Array.isArray(supported)
    ? `set asapVersion to one of ${supported.map(asString).join(", ")}`
    : detailOf({ detail: validation_errors, error });
  return typeof cause === "string" && cause ? `: ${cause.slice(0, LONGEST_QUOTE)}` : "";
}

function violationsOf({ violations }: JsonObject): ConstraintViolation[] {
  return (Array.isArray(violations) ? violations : []).map(asObject).map((violation) => ({
    field: asString(violation.field) ?? "",
    operator: asString(violation.operator) ?? "",
    message: asString(violation.message) ?? "",
  }));
}

/** A provider's own words, unless they repeat an argument's value. Messages end up in logs. */
export function quotable(text: unknown, args: unknown): string | undefined {
  if (typeof text !== "string" || text === "") return undefined;
  if (text.length > LONGEST_QUOTE) return undefined;
  return repeats(text.toLowerCase(), args) ? undefined : text;
}

function repeats(text: string, value: unknown): boolean {
  if (typeof value === "object" && value !== null) {
    return Object.values(value).some((member) => repeats(text, member));
  }
  if (typeof value !== "string" && typeof value !== "number") return false;
  const needle = String(value).toLowerCase();
  // A word as short as "hi" turns up inside other words by chance.
  if (/^[a-z]{0,3}$/.test(needle)) return text.match(/[a-z]+/g)?.includes(needle) ?? false;
  return text.includes(needle);
}
