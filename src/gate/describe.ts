// Step 1 of the path: turn an adapter's input into a call that nothing can change.
import { isRecord } from "../log/json.ts";
import type { Failure } from "../log/receipt.ts";
import type { Call, Identity, Principal } from "./call.ts";
import { type Credential, HeldToken } from "./credential.ts";
import { type Deadline, isThenable } from "./deadline.ts";
import type { Draft } from "./decision.ts";
import { GuardError } from "./errors.ts";
import { isId, isIdList, MAX_ID_LENGTH } from "./ids.ts";
import type { GateOptions } from "./options.ts";
import { snapshot, UnfitData } from "./snapshot.ts";

/** What an adapter knows of one call, beside its arguments. */
export interface Attempt extends Identity {
  /** Goes to `identify`. What that answers wins over the identity given here. */
  context?: unknown;
  signal?: AbortSignal;
  /** Used in place of the gate's own look-up. */
  facts?: unknown;
  credential?: Credential;
  /** Names this call across retries. The host makes it, never the model. */
  key?: string;
  /** Why the adapter cannot read the arguments. The call is refused, with a receipt. */
  unfit?: string;
}

export async function describe(
  draft: Draft,
  input: unknown,
  attempt: Attempt,
  identify: GateOptions["identify"],
  deadline: Deadline,
): Promise<void> {
  const { tool, call } = draft;
  call.context = attempt.context;
  call.signal = deadline.signal;
  call.provider = tool.provider;
  call.capability = tool.capability;
  if (attempt.credential) draft.token = new HeldToken(attempt.credential);

  // Taken before anything is awaited. A refusal waits, so that its receipt can say who called.
  let unfit: GuardError | undefined;
  try {
    call.args = draft.sent = snapshot(input, draft);
    draft.schema = tool.schema;
    if (draft.schema)
      call.args = await deadline.within(draft.schema.parse(call.args), "the schema");
  } catch (cause) {
    unfit = failure("arguments", "args", cause);
  }

  try {
    adoptIdentity(call, attempt);
    const given = identify?.(call.context);
    if (identify)
      adoptIdentity(call, isThenable(given) ? await deadline.within(given, "identify") : given);
  } catch (cause) {
    throw failure("identify", "identify", cause);
  }
  draft.bytes += call.request?.length ?? 0;
  if (attempt.unfit) throw new GuardError("arguments", attempt.unfit);
  if (unfit) throw unfit;

  try {
    const facts = attempt.facts ?? tool.facts?.(Object.freeze({ ...call }));
    if (facts !== undefined) call.facts = snapshot(await deadline.within(facts, "facts"), draft);
  } catch (cause) {
    throw failure("facts", "facts", cause);
  }
  Object.freeze(call);

  try {
    draft.key = attempt.key ?? tool.key?.(call);
    if (draft.key !== undefined && !isId(draft.key)) throw new UnfitData(`must be ${AN_ID}`);
  } catch (cause) {
    throw failure("identify", "key", cause);
  }
}

function adoptIdentity(call: Call, identity: unknown): void {
  if (!isRecord(identity))
    throw new UnfitData("must return an object, such as { principal: { id } }");
  const { principal, tenant, agent, session, request } = identity;
  if (principal !== undefined) call.principal = readPrincipal(principal);
  if (tenant !== undefined) call.tenant = readId("tenant", tenant);
  if (agent !== undefined) call.agent = readId("agent", agent);
  if (session !== undefined) call.session = readId("session", session);
  if (request === undefined) return;
  if (typeof request !== "string") throw new UnfitData("must give request as a string");
  call.request = snapshot(request.toWellFormed()) as string;
}

const AN_ID = `a string of 1 to ${MAX_ID_LENGTH} characters`;

function readId(name: string, id: unknown): string {
  if (isId(id)) return id;
  throw new UnfitData(`must give ${name} as ${AN_ID}`);
}

export function readPrincipal(value: unknown): Principal {
  let principal: unknown;
  try {
    principal = snapshot(value);
  } catch (error) {
    throw error instanceof UnfitData
      ? new UnfitData(`says that ${error.describe("principal")}`)
      : error;
  }
  if (!isRecord(principal) || !isId(principal.id)) {
    throw new UnfitData(`must give a principal whose id is ${AN_ID}`);
  }
  if (principal.roles !== undefined && !isIdList(principal.roles)) {
    throw new UnfitData("must give a principal's roles as a list of strings");
  }
  return principal as Principal;
}

/** The message of a host's own error may quote an argument, so it travels only as the cause. */
export function failure(kind: Failure, subject: string, cause: unknown): GuardError {
  const isDeadline = cause instanceof GuardError && ["timeout", "aborted"].includes(cause.failure);
  if (isDeadline) return cause;
  const message =
    cause instanceof UnfitData
      ? cause.describe(subject)
      : `${subject} failed, so the tool did not run. See the cause`;
  return new GuardError(kind, message, { cause });
}
