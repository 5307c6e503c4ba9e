import { ToolwardenError } from "../gate/errors.ts";
import { asAmount, asObject, asString, type JsonObject } from "./json.ts";

const GENERIC_RPC_CODE = -32034;
const GENERIC_TAXONOMY_CODE = "asap:rpc/remote_error";

/** One argument that a grant's constraints refuse. The provider's `message` may quote its value. */
export interface ConstraintViolation {
  readonly field: string;
  readonly operator: string;
  readonly message: string;
}

interface ErrorInit {
  readonly details?: JsonObject;
  readonly retryAfterMs?: number;
  readonly alternativeAgents?: readonly string[];
  readonly fallbackAction?: string;
  readonly status?: number;
  readonly cause?: unknown;
}

abstract class ProviderError extends ToolwardenError {
  /** The HTTP status, if a reply came. */
  readonly status?: number;
  readonly retryAfterMs?: number;
  readonly alternativeAgents?: readonly string[];
  readonly fallbackAction?: string;

  constructor(
    readonly code: string,
    message: string,
    init: ErrorInit,
  ) {
    super(message, "cause" in init ? { cause: init.cause } : undefined);
    this.status = init.status;
    this.retryAfterMs = init.retryAfterMs;
    this.alternativeAgents = init.alternativeAgents;
    this.fallbackAction = init.fallbackAction;
  }
}

interface RecoverableInit extends ErrorInit {
  readonly code: string;
  readonly message?: string;
  readonly violations?: readonly ConstraintViolation[];
  readonly rpcCode?: number;
}

/** The provider refused, and says that a later or a different call may succeed. */
export class RecoverableError extends ProviderError {
  override readonly name: string = "RecoverableError";
  readonly violations?: readonly ConstraintViolation[];
  readonly rpcCode?: number;
  readonly details?: JsonObject;

  constructor(init: RecoverableInit) {
    super(init.code, init.message ?? init.code, init);
    this.violations = init.violations;
    this.rpcCode = init.rpcCode;
    this.details = init.details;
  }
}

interface FatalInit extends ErrorInit {
  readonly taxonomyCode: string;
  readonly message: string;
  readonly rpcCode?: number;
}

/** The request failed, and repeating it is useless or unsafe. `code` equals `taxonomyCode`. */
export class FatalError extends ProviderError {
  override readonly name: string = "FatalError";
  readonly taxonomyCode: string;
  readonly rpcCode: number;
  readonly details: JsonObject;

  constructor(init: FatalInit) {
    super(init.taxonomyCode, init.message, init);
    this.taxonomyCode = init.taxonomyCode;
    this.rpcCode = init.rpcCode ?? GENERIC_RPC_CODE;
    this.details = init.details ?? {};
  }
}

interface RemoteInit extends ErrorInit {
  readonly wireJsonRpcCode: number;
  readonly message: string;
  readonly taxonomyCode?: string;
}

/** A JSON-RPC error that the provider did not mark as recoverable. */
export class RemoteFatalRPCError extends FatalError {
  override readonly name: string = "RemoteFatalRPCError";
  readonly jsonRpcCode: number;

  constructor(init: RemoteInit) {
    super({ ...init, ...codesOf(init) });
    this.jsonRpcCode = init.wireJsonRpcCode;
  }

  static fromJsonRpc(wireCode: number, message: string, data?: unknown): RemoteFatalRPCError {
    return new RemoteFatalRPCError(readRpcError(wireCode, message, data));
  }
}

/** A JSON-RPC error that the provider marked as recoverable. Its taxonomy code is in `code`. */
export class RemoteRecoverableRPCError extends RecoverableError {
  override readonly name: string = "RemoteRecoverableRPCError";
  readonly jsonRpcCode: number;
  readonly remoteDetails: JsonObject;

  constructor(init: RemoteInit) {
    const { taxonomyCode, rpcCode } = codesOf(init);
    super({ ...init, code: taxonomyCode, rpcCode });
    this.jsonRpcCode = init.wireJsonRpcCode;
    this.remoteDetails = init.details ?? {};
  }

  static fromJsonRpc(wireCode: number, message: string, data?: unknown): RemoteRecoverableRPCError {
    return new RemoteRecoverableRPCError(readRpcError(wireCode, message, data));
  }
}

/** Picks the class by `data.recoverable`: one number can stand for both kinds. */
export function rpcError(wireCode: number, message: string, data: unknown, status: number): Error {
  const init = { ...readRpcError(wireCode, message, data), status };
  return asObject(data).recoverable === true
    ? new RemoteRecoverableRPCError(init)
    : new RemoteFatalRPCError(init);
}

function codesOf(init: RemoteInit): { taxonomyCode: string; rpcCode: number } {
  const isAsapCode = init.wireJsonRpcCode <= -32000 && init.wireJsonRpcCode >= -32059;
  return {
    taxonomyCode: init.taxonomyCode ?? GENERIC_TAXONOMY_CODE,
    rpcCode: isAsapCode ? init.wireJsonRpcCode : GENERIC_RPC_CODE,
  };
}

function readRpcError(wireJsonRpcCode: number, message: string, data: unknown): RemoteInit {
  const {
    asap_taxonomy_code,
    code,
    rpc_code: _,
    retry_after_ms,
    alternative_agents,
    fallback_action,
    ...details
  } = asObject(data);
  return {
    wireJsonRpcCode,
    message,
    details,
    // Only within its own namespace, so that a provider cannot pose as the gate with TOOL_DENIED.
    taxonomyCode: [asap_taxonomy_code, code].map(asString).find((c) => c?.startsWith("asap:")),
    retryAfterMs: asAmount(retry_after_ms),
    fallbackAction: asString(fallback_action),
    alternativeAgents: Array.isArray(alternative_agents)
      ? alternative_agents.filter((agent) => typeof agent === "string")
      : undefined,
  };
}
