import { z } from "zod";
import { assertKnownKeys } from "../gate/known-keys.ts";
import { CONNECTION_OPTIONS, connectionOf, providerUrl, type RequestOptions } from "./client.ts";
import { send } from "./http.ts";
import type { JsonObject } from "./json.ts";
import { shapedResultOf } from "./reply.ts";

/** Something to ask for in a message. Skills are unrelated to the capabilities that tools execute. */
export interface Skill {
  readonly id: string;
  readonly description?: string | null;
  readonly input_schema?: JsonObject | null;
  readonly output_schema?: JsonObject | null;
}

/** What a provider says of itself. Fields that are not named here come through unchecked. */
export interface Manifest {
  /** The recipient of its messages, and by default the audience of its tokens. */
  readonly id: string;
  readonly name?: string | null;
  readonly description?: string | null;
  readonly capabilities: {
    readonly skills: readonly Skill[];
    readonly streaming?: boolean | null;
    readonly [field: string]: unknown;
  };
  readonly supported_versions?: readonly string[] | null;
  readonly [field: string]: unknown;
}

const text = z.string().nullish();
const schema = z.looseObject({}).nullish();
const MANIFEST = z.looseObject({
  id: z.string().min(1),
  name: text,
  description: text,
  capabilities: z.looseObject({
    skills: z.array(
      z.looseObject({
        id: z.string(),
        description: text,
        input_schema: schema,
        output_schema: schema,
      }),
    ),
    streaming: z.boolean().nullish(),
  }),
  supported_versions: z.array(z.string()).nullish(),
});

/** A manifest is public, so no token is signed or sent for it. */
export async function fetchManifest(
  provider: URL | string,
  options: RequestOptions = {},
): Promise<Manifest> {
  assertKnownKeys("fetchManifest", options, [...CONNECTION_OPTIONS, "signal"]);
  const url = new URL(".well-known/asap/manifest.json", providerUrl(provider));
  const anonymous = { ...connectionOf(options), agentJwt: undefined, signal: options.signal };
  return shapedResultOf(await send({ url }, anonymous), MANIFEST, { action: "give its manifest" });
}
