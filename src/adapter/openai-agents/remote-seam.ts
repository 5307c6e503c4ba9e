// Where a handoff meets the SDK. `agent_start` comes once for each handoff and holds the model's
// input, but is not awaited. `getSystemPrompt` comes next, before that input is read, and is.
import type {
  Agent,
  AgentInputItem,
  FunctionTool,
  Model,
  ModelRequest,
  RunContext,
} from "@openai/agents";
import { FatalError } from "../../asap/errors.ts";
import { asObject } from "../../asap/json.ts";
import { GuardError } from "../../gate/errors.ts";
import { coverTool } from "./agent/tool.ts";
import { answerMessage, delegatedRequest, keepTask, taskIn, transferIn } from "./remote-input.ts";
import { bindHandoff, type Remote, type SendHandoff } from "./remote-send.ts";
import { currentRun, type Run } from "./runs.ts";

/** One stay of a run in the agent, from a handoff to the next. */
interface Visit {
  /** The first turn's input, until the handoff is sent. */
  unsent?: AgentInputItem[];
  /** The run stopped at this agent's start once before, and was resumed. */
  readonly isRepeat?: boolean;
  /** An answer that the run's history cannot hold, and its place in the model's input. */
  loose?: { readonly item: AgentInputItem; readonly index: number };
}

/** Makes the agent, and every clone of it, send a task whenever a run enters it. */
export function sendOnStart<Context>(agent: Agent<Context>, remote: Remote): Agent<Context> {
  const { emit, getSystemPrompt, clone, asTool } = agent;
  if ([emit, getSystemPrompt, clone].some((seam) => typeof seam !== "function")) throw seamGone();
  const send = bindHandoff(agent, remote);
  const visits = new WeakMap<Run, Visit>();
  let { model } = agent;

  agent.emit = (type, ...args) => {
    const run = currentRun();
    const visit = run && visits.get(run);
    if (type === "agent_start") {
      const input: unknown = (args as unknown[])[2];
      if (!run || !Array.isArray(input)) throw seamGone();
      visits.set(run, { unsent: input, isRepeat: !visit && run.resumedAt === agent });
    } else if (visit?.unsent) {
      throw seamGone(); // The model has acted, and the handoff was never sent.
    }
    return Reflect.apply(emit, agent, [type, ...args]);
  };

  agent.getSystemPrompt = async (context) => {
    const run = currentRun();
    if (run) {
      const visit = visits.get(run) ?? (run.resumedAt === agent ? {} : undefined);
      if (!visit) throw seamGone();
      visits.set(run, visit);
      await handOff(send, visit, context as RunContext, run);
    }
    return getSystemPrompt.call(agent, context);
  };

  Object.defineProperty(agent, "model", {
    get() {
      const run = currentRun();
      const loose = run && visits.get(run)?.loose;
      return loose ? reminded(model, run, loose) : model;
    },
    set(next) {
      model = next;
    },
  });

  // The SDK would turn a denial or a failed task into text for the calling agent's model.
  agent.asTool = ((options: never) => {
    const tool = asTool.call(agent, options);
    coverTool(tool as unknown as FunctionTool);
    return tool;
  }) as typeof asTool;

  agent.clone = (config) => sendOnStart(clone.call(agent, { model, ...config }), remote);
  return agent;
}

async function handOff(
  send: SendHandoff,
  visit: Visit,
  context: RunContext,
  run: Run,
): Promise<void> {
  const input = visit.unsent;
  if (!input) return;
  visit.unsent = undefined;

  const transfer = transferIn(input);
  // Only saved state is believed. A history that looks answered must not get past the gate.
  const earlier = visit.isRepeat && transfer ? taskIn(transfer) : undefined;
  if (earlier?.status === "completed") return;
  // With no transfer, saved state has no sure place to say whether the handoff left.
  if (earlier || (!transfer && visit.isRepeat)) {
    const message = "This run may have sent its handoff before, and has no answer. Start a new run";
    throw new FatalError({ taxonomyCode: "HANDOFF_ALREADY_SENT", message });
  }
  const query = delegatedRequest(input, run.handedFrom);
  if (query.trim() === "") {
    const message =
      "The handoff has an empty input, or none and no user's text to send. Keep one in the agent's input, and use a session in place of conversationId or previousResponseId";
    throw new FatalError({ taxonomyCode: "HANDOFF_EMPTY", message });
  }

  const result = await send({
    query,
    context,
    run,
    onSend(envelope) {
      // A frozen context goes without.
      Reflect.set(asObject(context.context), "lastAsapHandoffEnvelope", envelope);
      if (transfer) keepTask(transfer, { status: "sent" });
    },
  });
  const task = { status: "completed", result } as const;
  if (transfer) return keepTask(transfer, task);
  visit.loose = { item: answerMessage(task), index: input.length };
  input.push(visit.loose.item);
}

/** The SDK builds each turn's input anew, so later turns get a loose answer from the model's side. */
function reminded(model: Model | string, run: Run, loose: Required<Visit>["loose"]): Model {
  const resolve = async (): Promise<Model> =>
    typeof model === "string" ? run.modelProvider.getModel(model || undefined) : model;
  const remind = (request: ModelRequest): ModelRequest => {
    const { input, conversationId, previousResponseId } = request;
    // A conversation that the server keeps has had the answer since the first turn.
    if (typeof input === "string" || conversationId || previousResponseId) return request;
    return { ...request, input: input.toSpliced(loose.index, 0, loose.item) };
  };
  return {
    getResponse: async (request) => (await resolve()).getResponse(remind(request)),
    async *getStreamedResponse(request) {
      yield* (await resolve()).getStreamedResponse(remind(request));
    },
    getRetryAdvice: async (failure) => (await resolve()).getRetryAdvice?.(failure),
  };
}

function seamGone(): GuardError {
  return new GuardError(
    "guard",
    "The handoff cannot be awaited in this run. Call asapAsRemoteAgent before run(), with one copy of a supported @openai/agents",
  );
}
