import { createHash } from "node:crypto";
import type { Answer, Incoming } from "./http.ts";
import type { Route, State } from "./state.ts";

export const MANIFEST_PATH = ".well-known/asap/manifest.json";

export const discoveryRoutes: Record<string, Route> = {
  [MANIFEST_PATH]: { method: "GET", answer: manifest },
};

function manifest(state: State, request: Incoming): Answer {
  const body = {
    id: state.id,
    name: "Demo gateway",
    version: "1.0.0",
    description: "Demo",
    capabilities: {
      asap_version: "2.2",
      skills: [{ id: "echo", description: "Echo", input_schema: null, output_schema: null }],
      state_persistence: false,
      streaming: true,
      mcp_tools: [],
      hardware: null,
      inference: null,
    },
    endpoints: { asap: new URL("asap", state.url).href, events: null },
    supported_versions: ["2.2"],
    auth: state.bearer ? { schemes: ["bearer"] } : null,
    signature: null,
    sla: null,
    verification: null,
    ttl_seconds: 300,
  };
  const etag = `"${createHash("sha256").update(JSON.stringify(body)).digest("hex")}"`;
  const headers = { etag, "cache-control": "public, max-age=300" };
  return request.headers["if-none-match"] === etag
    ? { status: 304, headers }
    : { status: 200, headers, body };
}
