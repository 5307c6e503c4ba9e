import { createPrivateKey, createPublicKey, generateKeyPairSync } from "node:crypto";
import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import {
  createAgentIdentity,
  executeCapability,
  generateIdentityKey,
  hostIdOf,
  loadOrCreateIdentityKey,
  sameProviderOrigin,
} from "toolwarden/asap";
import { describe, expect, test, vi } from "vitest";
import { scratch } from "../support/gate.ts";
import { failureOf } from "./fixtures.ts";
import { enrolled, hosted } from "./identity-fixtures.ts";

test("an identity executes again and again, and its key finds the same agent", async () => {
  const { options, provider } = await hosted({ prefix: "v1/" });
  const identity = await createAgentIdentity(options);
  for (const n of [1, 2]) await executeCapability(identity.provider, "echo", { n }, identity);

  expect(provider.executions).toHaveLength(2);
  expect(identity.audience).toBe("urn:asap:agent:demo-gateway");
  expect(identity.hostId).toBe(await hostIdOf(options.hostKey));
  expect((await identity.status()).grants).toMatchObject([{ capability: "echo" }]);
  const agentKey = createPrivateKey(options.agentKey).export({ format: "jwk" });
  expect((await createAgentIdentity({ ...options, agentKey })).agentId).toBe(identity.agentId);
});

test("neither keys nor tokens show", async () => {
  const { options } = await hosted();
  const identity = await createAgentIdentity(options);
  await identity.agentJwt();
  const refused = await failureOf(createAgentIdentity({ ...options, audience: "urn:other" }));
  const shown = JSON.stringify(identity) + inspect([identity, refused], true, 20);

  expect(refused.code).toBe("UNAUTHENTICATED");
  expect(shown).not.toMatch(/eyJ|PRIVATE|KeyObject/);
  for (const key of [options.hostKey, options.agentKey]) {
    expect(shown).not.toContain(createPrivateKey(key).export({ format: "jwk" }).d);
  }
});

describe("a registration that needs an approval", () => {
  async function pending() {
    const { options, provider, requestsTo } = await hosted({ defaults: [] });
    const first = await failureOf(createAgentIdentity(options));
    // The second attempt polls before it asks anyone, and so names the agent.
    const id = () =>
      new URL(requestsTo("status")[0].url, provider.url).searchParams.get("agent_id");
    const retry = (answer, more) =>
      createAgentIdentity({
        ...options,
        ...more,
        onApproval: () => answer(provider.operator, id()),
      });
    return { first, retry };
  }

  test("throws with the URL if nobody would see it, and can be taken up again", async () => {
    const { first, retry } = await pending();
    expect(first).toMatchObject({ code: "APPROVAL_REQUIRED" });
    expect(first.detail.approval_url).toContain("user_code=");
    const identity = await retry((operator, id) => operator.approve(id));
    expect((await identity.status()).status).toBe("active");
  });

  test.each([
    ["rejected", (operator, id) => operator.deny(id, "no"), /is "rejected"/],
    ["expired", (operator, id) => operator.expireApproval(id), /not approved in time/],
  ])("fails once %s", async (_, answer, message) => {
    const error = await failureOf((await pending()).retry(answer));
    expect(error.code).toBe("AGENT_NOT_ACTIVE");
    expect(error.message).toMatch(message);
  });

  test("stops at its deadline", async () => {
    const waiting = (await pending()).retry(() => {}, { approvalTimeoutMs: 100 });
    await expect(waiting).rejects.toThrow(/within 100 ms/);
  });
});

test("bad options are refused before any request, and never quoted", async () => {
  const { options, provider } = await hosted();
  for (const [bad, message] of [
    [{ hostKey: "hunter2" }, /hostKey must be an Ed25519 private key/],
    [{ hostKey: undefined }, /hostKey must be/],
    [{ agentKey: createPublicKey(options.agentKey) }, /agentKey must be/],
    [{ agentKey: generateKeyPairSync("x25519").privateKey }, /agentKey must be/],
    [{ capabilities: "echo" }, /must be lists/],
    [{ capabilities: [{ name: "echo", constraint: {} }] }, /no option "constraint"/],
    [{ onDemand: ["echo"] }, /listed twice/],
    [{ pollIntervalMs: 0 }, /pollIntervalMs/],
    [{ audiance: "x" }, /no option "audiance"/],
  ]) {
    const error = await failureOf(createAgentIdentity({ ...options, ...bad }));
    expect(error.message).toMatch(message);
    expect(inspect(error)).not.toContain("hunter2");
  }
  expect(provider.requests).toEqual([]);
});

test("a key file is made once, for its owner alone, and a damaged one is kept", async () => {
  const folder = join(scratch(), "keys");
  const path = join(folder, "agent.pem");
  const keys = await Promise.all([1, 2, 3, 4].map(() => loadOrCreateIdentityKey(path)));
  expect(keys.every((key) => key.equals(keys[0]))).toBe(true);
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(readdirSync(folder)).toEqual(["agent.pem"]);

  writeFileSync(path, generateIdentityKey().slice(0, 50));
  await expect(loadOrCreateIdentityKey(path)).rejects.toThrow(/agent.pem" must be an Ed25519/);
});

test.each([
  ["https://h.example/v1/", true],
  ["https://H.example:443/v1", true],
  ["https://h.example/v2", false],
  ["https://h.example/v1/x", false],
  ["http://h.example/v1", false],
])("sameProviderOrigin of https://h.example/v1 and %s is %s", (other, same) => {
  expect(sameProviderOrigin(new URL("https://h.example/v1"), other)).toBe(same);
});

describe("an escalation", () => {
  const held = async (identity) => (await identity.status()).grants.map((it) => it.capability);
  const capped = { name: "transfer", constraints: { amount: { max: 100 } } };

  test("shows the code, and asks with the declared constraints", async () => {
    const { identity, shown, asked } = await enrolled({ onDemand: [capped] });
    const { requestCapability } = identity;
    await requestCapability("transfer");
    expect(asked()).toEqual([capped]);
    expect(shown).toMatchObject([{ url: expect.stringContaining(shown[0].code) }]);
    expect(await held(identity)).toEqual(["echo", "transfer"]);
  });

  test("waits its turn, and asks once for each capability", async () => {
    const { identity, asked } = await enrolled();
    const names = ["transfer", "report", "transfer", "echo"];
    await Promise.all(names.map((name) => identity.requestCapability(name)));
    expect(asked()).toEqual([{ name: "transfer" }, { name: "report" }]);
    expect(await held(identity)).toEqual(["echo", "transfer", "report"]);
  });

  test("renews an expired grant with the constraints that it had", async () => {
    const { identity, operator, asked } = await enrolled({ defaults: ["echo", "transfer"] });
    operator.grant(identity.agentId, capped);
    await identity.requestCapability("transfer");
    expect(asked()).toEqual([]);
    operator.expireGrant(identity.agentId, "transfer");
    await identity.requestCapability("transfer");
    expect((await identity.status()).grants[1]).toMatchObject({ constraints: capped.constraints });
  });

  test.each(["deny", "expireApproval"])(
    "fails after %s, and troubles a person once",
    async (how) => {
      const { identity, operator, person, shown } = await enrolled();
      person.answer = () => operator[how](identity.agentId, "no");
      const errors = await Promise.all(
        [1, 2].map(() => failureOf(identity.requestCapability("report"))),
      );
      expect(errors).toMatchObject(Array(2).fill({ code: "CAPABILITY_NOT_GRANTED" }));
      expect(shown).toHaveLength(1);

      person.answer = () => operator.approve(identity.agentId);
      await identity.requestCapability("report");
    },
  );

  test("does not ask again for a grant that is marked denied", async () => {
    const { identity, asked } = await enrolled({ defaults: ["echo", "ghost"] });
    for (const _ of [1, 2]) {
      await expect(identity.requestCapability("ghost")).rejects.toThrow(/did not grant/);
    }
    expect(asked()).toHaveLength(1);
  });

  test.each(["pending", "approved"])("does not lose an abandoned one that is %s", async (state) => {
    const { identity, operator, person } = await enrolled();
    const controller = new AbortController();
    const approve = person.answer;
    person.answer = () => new Promise(() => controller.abort(new Error("stop")));
    const { signal } = controller;
    await expect(identity.requestCapability("report", { signal })).rejects.toThrow("stop");

    if (state === "approved") operator.approve(identity.agentId);
    person.answer = approve;
    await identity.requestCapability("transfer");
    expect(await held(identity)).toEqual(["echo", "report", "transfer"]);
  });

  test("can be aborted in the queue, and then asks for nothing", async () => {
    const { identity, operator, person, shown, asked } = await enrolled();
    person.answer = () => {};
    const first = identity.requestCapability("report");
    const signal = AbortSignal.timeout(20);
    await expect(identity.requestCapability("transfer", { signal })).rejects.toThrow(/timeout/);
    await vi.waitFor(() => expect(shown).toHaveLength(1));
    operator.approve(identity.agentId);
    await first;
    await identity.requestCapability("echo");
    expect(asked()).toEqual([{ name: "report" }]);
  });

  test("stops when the agent is revoked meanwhile", async () => {
    const { identity, operator, person } = await enrolled();
    person.answer = () => operator.revokeAgent(identity.agentId);
    await expect(identity.requestCapability("report")).rejects.toThrow(/is "revoked"/);
  });
});
