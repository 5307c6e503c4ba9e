// What `toolwarden compliance` asks of a provider. It only reads, unless a capability is called safe.
import { randomUUID } from "node:crypto";
import { nameCapabilities } from "../adapter/openai-agents/names.ts";
import { parametersOf } from "../adapter/openai-agents/parameters.ts";
import { describeCapability, executeCapability, listCapabilities } from "../asap/capabilities.ts";
import { providerUrl, type RequestOptions } from "../asap/client.ts";
import type { JsonObject } from "../asap/json.ts";
import { fetchManifest } from "../asap/manifest.ts";
import { type BoundTool, openGate } from "../gate/gate.ts";
import { allow } from "../gate/verdict.ts";
import { count } from "./output.ts";

export interface Check {
  check: string;
  result: "pass" | "fail" | "skip";
  note: string;
}

const MAX_CAPABILITIES = 1000;
// A stock gateway allows 30 requests a minute.
const PATIENT: RequestOptions = { maxRetryWaitMs: 70_000 };

export async function checkProvider(
  url: string,
  agentJwt: string | undefined,
  safe: { capability: string; args: JsonObject } | undefined,
): Promise<Check[]> {
  const provider = providerUrl(url);
  const signed = { ...PATIENT, agentJwt };
  const checks: Check[] = [];
  const skip = (check: string, note: string): number =>
    checks.push({ check, result: "skip", note });
  const test = async (check: string, run: () => Promise<string>): Promise<boolean> => {
    const found = await run().then(
      (note) => ({ result: "pass" as const, note }),
      (error: Error) => ({ result: "fail" as const, note: error.message }),
    );
    checks.push({ check, ...found });
    return found.result === "pass";
  };

  await test("manifest", async () => (await fetchManifest(provider, PATIENT)).id);

  let ids: string[] = [];
  const isListed = await test("list capabilities", async () => {
    ids = await listAll(provider, signed);
    return `${ids.length.toLocaleString("en-US")} listed`;
  });
  if (!isListed) return checks;
  await test("tool names", async () => `${count(nameCapabilities(ids).length, "name")}, no clash`);

  const gate = openGate([{ name: "open", check: allow }]);
  const tools = new Map<string, BoundTool>();
  for (const id of ids) {
    await test(`tool for ${id}`, async () => {
      const { input_schema } = await describeCapability(provider, id, PATIENT);
      const { strict, schema } = parametersOf(id, input_schema);
      tools.set(id, gate.bind({ tool: id, schema }));
      if (!input_schema) return "no schema: it takes any object";
      return strict ? "strict parameters" : "open parameters";
    });
  }
  await test("unknown capability refused", () =>
    refusal(404, describeCapability(provider, `missing-${randomUUID()}`, PATIENT)));

  if (!safe) {
    skip("execute", "nothing was run. Name a safe capability with --execute");
    return checks;
  }
  const execute = async (options: RequestOptions): Promise<unknown> => {
    const tool = tools.get(safe.capability);
    if (!tool) throw new Error(`The provider has no usable capability "${safe.capability}"`);
    return tool.run(safe.args, {}, ({ args }) =>
      executeCapability(provider, safe.capability, args as JsonObject, options),
    );
  };
  await test("execute without a token refused", () => refusal(401, execute(PATIENT)));
  if (agentJwt === undefined) {
    skip("execute", "it needs a token. Set TOOLWARDEN_AGENT_JWT");
  } else if (await test("execute", () => execute(signed).then(() => safe.capability))) {
    await test("replayed token refused", () => refusal(401, execute(signed)));
  }
  return checks;
}

async function listAll(provider: URL, options: RequestOptions): Promise<string[]> {
  const ids: string[] = [];
  let cursor: number | undefined;
  do {
    const page = await listCapabilities(provider, { ...options, cursor });
    ids.push(...page.capabilities.slice(0, MAX_CAPABILITIES + 1).map(({ name }) => name));
    cursor = page.next_cursor;
    if (cursor !== undefined && page.capabilities.length === 0) {
      throw new Error("An empty page names a next one");
    }
    if (ids.length > MAX_CAPABILITIES) {
      throw new Error(`It lists over ${count(MAX_CAPABILITIES, "item")}, or its pages never end`);
    }
  } while (cursor !== undefined);
  return ids;
}

async function refusal(status: number, request: Promise<unknown>): Promise<string> {
  try {
    await request;
  } catch (error) {
    if ((error as { status?: number }).status === status) return `HTTP ${status}`;
    throw error;
  }
  throw new Error(`It was accepted. Expected HTTP ${status}`);
}
