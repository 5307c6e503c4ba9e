import type { Call } from "../gate/call.ts";
import { Deadline } from "../gate/deadline.ts";
import { GuardError } from "../gate/errors.ts";
import type { Guard, View } from "../gate/guard.ts";
import { isId } from "../gate/ids.ts";
import { assertKnownKeys } from "../gate/known-keys.ts";
import { assertOption } from "../gate/options.ts";
import { compileSchema, type ToolSchema } from "../gate/schema.ts";
import { markedFields } from "../gate/secrets.ts";
import { UnfitData } from "../gate/snapshot.ts";
import { type Allow, faultInVerdict, type Verdict } from "../gate/verdict.ts";
import { digest } from "../log/json.ts";

export interface ShadowOptions {
  /** For receipts, and for its own session. "shadow:" and the guard's name by default. */
  name?: string;
  /** How long a call waits for the guard, on top of the gate's own timeout. 250 by default. */
  timeoutMs?: number;
}

/** Records what a guard would say, and allows every call. Put it first, as a deny ends the chain. */
export function shadow(guard: Guard, options: ShadowOptions = {}): Guard {
  if (!isId(guard?.name) || typeof guard.check !== "function") {
    throw new TypeError("shadow() takes one guard, such as await loadPolicy(path)");
  }
  assertKnownKeys("shadow()", options, ["name", "timeoutMs"]);
  assertOption("timeoutMs", options.timeoutMs);
  const { name = `shadow:${guard.name}`, timeoutMs = 250 } = options;
  if (name === guard.name) {
    throw new TypeError("A shadow needs a name of its own, or it would share a live session");
  }
  /** By tool, the schema that the guard would have imposed, or "refused". */
  const tools = new Map<string, ToolSchema | "refused">();
  let sound: Pick<Verdict, "policy" | "source"> = {};

  async function consult(call: Call, view: View): Promise<Allow> {
    const schema = tools.get(call.tool);
    if (schema === "refused") throw new UnfitData("refuses the tool, or does not fit its schema");
    const parsed = schema ? Object.freeze({ ...call, args: await schema.parse(call.args) }) : call;
    const answer = await guard.check(parsed, rehearsalOf(view));
    const fault = faultInVerdict(answer);
    if (fault) throw new UnfitData(`gave no verdict: ${fault}`);

    const { effect, rules, policy, source, evidence, remember } = answer;
    const reason = effect === "allow" ? undefined : answer.reason;
    const verdict: Allow = {
      effect: "allow",
      ...structuredClone({ shadow: { effect, reason }, rules, policy, evidence }),
    };
    // The store keeps one text under a digest, so a wrong one could replace a live policy's.
    const isKnown = policy === sound.policy && source === sound.source;
    if (source && (isKnown || (digest(source) === policy && !source.includes("\0")))) {
      sound = { policy, source };
      verdict.source = source;
    }
    // The call runs whatever the shadow says, so its session follows what really happened.
    if (remember && (await view.session())) {
      verdict.remember = { labels: [...(remember.labels ?? [])] };
    }
    return verdict;
  }

  async function observe(call: Call, view: View): Promise<Allow> {
    const deadline = new Deadline(timeoutMs);
    try {
      return await deadline.within(consult(call, view), "it");
    } catch (error) {
      const reason = whyNot(error, `The guard "${name}"`, timeoutMs);
      return { effect: "allow", shadow: { effect: "error", reason } };
    } finally {
      deadline.release();
    }
  }

  return {
    name,
    enforces: false,
    get revision() {
      return quietly(() => String(guard.revision));
    },
    bind(tool) {
      const bound = quietly(() => ({ notes: unawaited(guard.bind?.(tool)) }));
      // A guard that does not fit the tool's schema can still say what is secret.
      const notes = bound ? bound.notes : quietly(() => guard.bind?.({ name: tool.name }));
      const schema = quietly(() => notes?.schema);
      const state = schema && !tool.schema && (quietly(() => compileSchema(schema)) ?? "refused");
      if (!bound || state) tools.set(tool.name, (bound && state) || "refused");
      else tools.delete(tool.name);
      const named = quietly(() => [notes?.secrets].flat()) ?? [];
      const marked = quietly(() => schema && markedFields(schema)) ?? [];
      return { secrets: [...named, ...marked].filter((field) => typeof field === "string") };
    },
    // It starts once the gate's clock stands still, so that even slow synchronous work is not counted.
    check: (call, view) => view.untimed(Promise.resolve().then(() => observe(call, view))),
    vouch: (call, result) => unawaited(guard.vouch?.(call, result)) ?? [],
  };
}

/** In a preview, a guard asks nobody and spends nothing of its own. */
function rehearsalOf(view: View): View {
  return {
    preview: true,
    approved: false,
    now: view.now,
    token: () => view.token(),
    session: () => view.session(),
    untimed: async (answer) => answer,
  };
}

/** The message of a guard's own error may quote an argument. */
function whyNot(error: unknown, subject: string, timeoutMs: number): string {
  if (error instanceof UnfitData) return error.describe(error.path.length > 0 ? "args" : subject);
  const isLate = error instanceof GuardError && error.failure === "timeout";
  return `${subject} ${isLate ? `gave no answer in ${timeoutMs} ms` : "threw an error"}`;
}

function quietly<T>(work: () => T): T | undefined {
  try {
    return unawaited(work());
  } catch {
    return undefined;
  }
}

/** A hook that is asynchronous by mistake must not end the process with its rejection. */
function unawaited<T>(value: T): T {
  if (value instanceof Promise) value.catch(() => {});
  return value;
}
