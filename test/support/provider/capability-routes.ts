import { randomUUID } from "node:crypto";
import { violations } from "./constraints.ts";
import { type Answer, type Incoming, isObject, jsonBody, refuse, requiredQuery } from "./http.ts";
import type { Route, State } from "./state.ts";
import { authenticateAgent } from "./tokens.ts";

export const capabilityRoutes: Record<string, Route> = {
  "asap/capability/list": { method: "GET", bucket: "identity", answer: list },
  "asap/capability/describe": { method: "GET", bucket: "identity", answer: describe },
  "asap/capability/execute": { method: "POST", bucket: "identity", answer: execute },
};

async function list(state: State, request: Incoming): Promise<Answer> {
  const input = request.query.get("limit") ?? "100";
  if (!(Number(input) >= 1)) {
    const msg = "Input should be greater than or equal to 1";
    refuse(422, [
      { type: "greater_than_equal", loc: ["query", "limit"], msg, input, ctx: { ge: 1 } },
    ]);
  }
  const agent = await authenticateAgent(state, request, "keep").catch(() => undefined);
  const query = request.query.get("query")?.toLowerCase() ?? "";
  const found = [...state.capabilities.values()].filter(({ name, description }) =>
    [name, description].some((text) => text.toLowerCase().includes(query)),
  );
  const start = Number(request.query.get("cursor"));
  const end = start + Number(input);
  const capabilities = found.slice(start, end).map(({ name, description, location }) => ({
    name,
    description,
    location,
    grant_status: agent && (agent.grants.get(name)?.status ?? null),
  }));
  return { status: 200, body: { capabilities, next_cursor: end < found.length ? end : undefined } };
}

function describe(state: State, request: Incoming): Answer {
  const name = requiredQuery(request, "name");
  const body = state.capabilities.get(name) ?? refuse(404, `capability '${name}' not found`);
  return { status: 200, body };
}

async function execute(state: State, request: Incoming): Promise<Answer> {
  const agent = await authenticateAgent(state, request, "spend");
  const { capability, args } = executeBody(jsonBody(request));
  const request_id = randomUUID();

  const grant = agent.grants.get(capability);
  const expired = grant?.expires_at !== undefined && Date.parse(grant.expires_at) <= state.now();
  if (grant?.status !== "active" || expired) {
    const message = `agent has no active grant for '${capability}'`;
    const data = { required_capability: capability };
    const error = { code: "capability_not_granted", message, data, request_id };
    return { status: 403, body: { error } };
  }
  // Two of the gateway's faults, kept: no arguments means no constraints, and no schema is checked.
  const broken = args ? violations(grant.constraints ?? {}, args) : [];
  if (broken.length > 0) {
    const body = { error: "constraint_violated", capability, violations: broken, request_id };
    return { status: 403, body };
  }

  state.executions.push({ agentId: agent.id, capability, arguments: args });
  const result = await state.capabilities.get(capability)?.run?.(args ?? {});
  return { status: 200, body: result ?? { capability, status: "executed", agent_id: agent.id } };
}

function executeBody(body: Record<string, unknown>) {
  const { capability, arguments: args, ...extra } = body;
  const problems: object[] = [];
  const report = (type: string, field: string, msg: string, input: unknown) =>
    problems.push({
      type,
      loc: [field],
      msg,
      input,
      url: `https://errors.pydantic.dev/2.13/v/${type}`,
    });

  if (typeof capability !== "string") report("missing", "capability", "Field required", body);
  if (args != null && !isObject(args)) {
    report("dict_type", "arguments", "Input should be a valid dictionary", args);
  }
  for (const [field, value] of Object.entries(extra)) {
    report("extra_forbidden", field, "Extra inputs are not permitted", value);
  }
  if (problems.length > 0) refuse(400, problems);
  return { capability: String(capability), args: isObject(args) ? args : undefined };
}
