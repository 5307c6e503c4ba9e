// Which call, if any, an activity stands for.
import { GuardError } from "../../gate/errors.ts";
import { isId } from "../../gate/ids.ts";
import { isRecord } from "../../log/json.ts";
import { HANDOFF_ACTIVITY, WAIT_ACTIVITY } from "./wire.ts";

export interface Unwrapped {
  tool: string;
  args: unknown;
  agent?: string;
  server?: string;
  factoryArgument?: unknown;
}

// The names that @temporalio/openai-agents gives its activities.
const MODEL = ["invokeModelActivity", "invokeModelStreamActivity"];
const MCP_LIST = "-stateless-list-tools";
const MCP_CALL = "-stateless-call-tool";
const MCP_SESSION = "-stateful-server-session";

export function isPlumbing(activity: string): boolean {
  return activity === WAIT_ACTIVITY || MODEL.includes(activity) || activity.endsWith(MCP_LIST);
}

export function unwrap(activity: string, args: readonly unknown[]): Unwrapped {
  const fields = isRecord(args[0]) ? args[0] : {};
  if (activity === HANDOFF_ACTIVITY) {
    const { from, to, input } = fields;
    if (!isId(from) || !isId(to)) throw unfit("A handoff needs the names of both agents");
    return { tool: `handoff:${to}`, args: parse(input), agent: from };
  }
  if (activity.endsWith(MCP_CALL)) {
    const { toolName, factoryArgument } = fields;
    if (!isId(toolName)) throw unfit("An MCP call needs a toolName");
    const server = activity.slice(0, -MCP_CALL.length);
    return { tool: toolName, args: fields.args ?? {}, server, factoryArgument };
  }
  if (activity.endsWith(MCP_SESSION)) {
    throw unfit(
      "A stateful MCP server runs its calls on a worker that no interceptor reaches. Use a stateless one, or name this activity in unguarded",
    );
  }
  // Guards must see, and an approval must bind, every argument that the activity gets.
  return { tool: activity, args: args.length > 1 ? args : args[0] };
}

function parse(input: unknown): unknown {
  try {
    return JSON.parse(String(input || "{}"));
  } catch {
    throw unfit("The arguments of the handoff are not JSON");
  }
}

function unfit(message: string): GuardError {
  return new GuardError("arguments", message);
}
