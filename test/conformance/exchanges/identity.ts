import assert from "node:assert/strict";
import { decodeJwt, decodeProtectedHeader } from "jose";
import {
  type AgentIdentityOptions,
  createAgentIdentity,
  generateIdentityKey,
  type ProviderApproval,
} from "toolwarden/asap";
import { listen, type Received } from "../../support/loopback.ts";
import { type Check, check, type Exchange, textOf } from "./recording.ts";

// Our client cannot form these requests, whatever its options.
const UNSENDABLE =
  /^(register\.(no_token|(no|bad)_agent_key|wrong_iss|no_host_key|agent_token)|status\.no_agent_id|escalate\.(string_items|empty|no_name))$/;
// Its tokens are always fresh, and it never asks while a request is pending.
const AVOIDED = /^(register\.jti_replay|status\.token_reused|escalate\.second_while_pending)$/;

interface Story {
  /** The recorded answers, in the order in which the client must ask for them. */
  script: string[];
  /** What to do once registered: ask for the status, or escalate for this capability. */
  next?: string;
  error?: object;
  /** The exchange whose approval a person must be shown. */
  shows?: string;
}

const NOT_ACTIVE = { code: "AGENT_NOT_ACTIVE" };
const NOT_GRANTED = { code: "CAPABILITY_NOT_GRANTED" };

const registration = (polls: string[], error?: object): Story => ({
  script: ["register.pending_new_host", ...polls],
  shows: "register.pending_new_host",
  error,
});
const status = (name: string, code?: string): Story => ({
  script: ["register.active", name],
  next: "status",
  error: code ? { code } : undefined,
});
const escalation = (request: string, polls: string[], next: string, error?: object): Story => ({
  script: ["register.active", "status.registration_approved", request, ...polls],
  shows: polls.length > 0 ? request : undefined,
  next,
  error,
});

const STORIES: Story[] = [
  { script: ["register.same_key_again"] },
  registration(["status.registration_pending", "status.registration_approved"]),
  registration(["status.registration_denied"], NOT_ACTIVE),
  registration(["status.registration_expired"], NOT_ACTIVE),
  status("status.active"),
  status("status.unknown_agent", "NOT_FOUND"),
  status("status.other_host", "FORBIDDEN"),
  status("status.host_revoked", "FORBIDDEN"),
  // `transfer` is held here, so the request that dropped its constraints must not be sent.
  { script: ["register.active", "status.active"], next: "transfer" },
  escalation("escalate.default_regranted", [], "transfer"),
  escalation(
    "escalate.pending",
    ["status.escalation_pending", "status.escalation_approved"],
    "report",
  ),
  escalation("escalate.pending", ["status.escalation_denied"], "admin.delete", NOT_GRANTED),
  escalation("escalate.pending", ["status.escalation_expired"], "admin.delete", NOT_GRANTED),
  escalation("escalate.ciba", ["status.escalation_approved"], "report"),
];

/** Serves recorded answers to an agent identity, and checks what it sent and what it made of them. */
export async function identityChecks(exchanges: Exchange[]): Promise<Check[]> {
  const byName = new Map(exchanges.map((exchange) => [exchange.name, exchange]));
  const recorded = (name: string) => byName.get(name) ?? assert.fail(`${name} is not recorded`);
  const checks: Check[] = [];
  for (const story of STORIES) {
    checks.push(await check(`identity: ${story.script.join(", ")}`, () => play(story, recorded)));
  }
  const played = new Set(STORIES.flatMap(({ script }) => script));
  const left = [...byName.keys()].filter(
    (name) =>
      /^(register|status|escalate)\./.test(name) &&
      !(played.has(name) || UNSENDABLE.test(name) || AVOIDED.test(name)),
  );
  checks.push(
    await check("identity: no exchange is left out", async () => assert.deepEqual(left, [])),
  );
  return checks;
}

async function play(story: Story, recorded: (name: string) => Exchange): Promise<void> {
  const script = ["manifest.ok", ...story.script].map(recorded);
  const server = await listen((_, reply) => {
    const { response } = script[server.requests.length - 1] ?? assert.fail("One request too many");
    reply.writeHead(response.status, response.headers).end(textOf(response));
  });
  const shown: ProviderApproval[] = [];
  const capabilities = script[1]?.request.body.capabilities;
  const options: AgentIdentityOptions = {
    provider: server.url,
    hostKey: generateIdentityKey(),
    agentKey: generateIdentityKey(),
    // The recorded escalation declares no constraints for its capability.
    capabilities: capabilities.filter(
      (item: { name?: string }) => item.name !== story.next || !item.name,
    ),
    pollIntervalMs: 1,
    onApproval: (approval) => shown.push(approval),
  };

  async function act(): Promise<void> {
    const identity = await createAgentIdentity(options);
    assert.equal(identity.agentId, script[1]?.response.body.agent_id);
    if (story.next === "status") {
      const { grants } = await identity.status();
      const listed = script[2]?.response.body.agent_capability_grants;
      const expected = listed.map((grant: object) => ({ ...grant, granted_by: undefined }));
      assert.deepEqual(plain(grants), plain(expected));
    } else if (story.next) await identity.requestCapability(story.next);
  }

  try {
    await (story.error ? assert.rejects(act(), story.error) : act());
    assert.equal(server.requests.length, script.length);
    const bodies = {
      register: { capabilities: options.capabilities },
      escalate: { capabilities: [{ name: story.next }] },
    };
    for (const [i, exchange] of script.entries()) {
      const sent = server.requests[i] as Received;
      assertAlike(sent, exchange);
      const body = Reflect.get(bodies, exchange.name.split(".")[0] ?? "");
      assert.deepEqual(sent.text ? JSON.parse(sent.text) : undefined, body);
    }
    const approvals = story.shows ? [recorded(story.shows).response.body.approval] : [];
    assert.deepEqual(
      shown.map(({ url, code, message }) => [url ?? null, code ?? null, message ?? null]),
      approvals.map((it) => [it.verification_uri_complete, it.user_code, it.binding_message]),
    );
  } finally {
    await server.close();
  }
}

/** The same route, and a token of the same kind with the same claims, ids and times apart. */
function assertAlike(sent: Received, { request }: Exchange): void {
  const route = (path: string) => path.replace(/=.*/, "=");
  assert.deepEqual([sent.method, route(sent.url)], [request.method, route(request.path)]);
  const { authorization } = request.headers;
  assert.equal(typeof sent.headers.authorization, authorization ? "string" : "undefined");
  if (typeof authorization !== "object") return;
  const token = String(sent.headers.authorization).replace("Bearer ", "");
  const { header, claims } = authorization.jwt;
  assert.deepEqual(decodeProtectedHeader(token), header);
  assert.deepEqual(Object.keys(decodeJwt(token)).sort(), Object.keys(claims).sort());
  assert.equal(decodeJwt(token).aud, claims.aud);
}

const plain = (value: unknown): unknown => JSON.parse(JSON.stringify(value));
