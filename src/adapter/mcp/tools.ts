// A server's tools, as it lists them and as the gate knows them.
import type { BoundTool, Gate } from "../../gate/gate.ts";
import type { JsonSchema } from "../../gate/schema.ts";
import { isRecord } from "../../log/json.ts";

export type Schemas = ReadonlyMap<string, JsonSchema>;
export type Bind = (tool: string, schema: JsonSchema | undefined) => BoundTool;

const MAX_PAGES = 1000;
const MAX_BINDINGS = 10_000;

/** Reads every page of `tools/list`. */
export async function listSchemas(
  list: (params: { cursor?: string }) => Promise<unknown>,
): Promise<Schemas> {
  const schemas = new Map<string, JsonSchema>();
  let cursor: string | undefined;
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const page = await list({ cursor });
    if (!isRecord(page) || !Array.isArray(page.tools)) {
      throw new Error("The server's answer to tools/list has no list of tools");
    }
    for (const tool of page.tools) {
      if (isRecord(tool) && typeof tool.name === "string" && isRecord(tool.inputSchema)) {
        schemas.set(tool.name, tool.inputSchema);
      }
    }
    if (typeof page.nextCursor !== "string" || page.nextCursor === "") return schemas;
    cursor = page.nextCursor;
  }
  throw new Error(`The server's list of tools has over ${MAX_PAGES} pages`);
}

/** Binds a tool again only when its schema has changed. */
export function binder(gate: Pick<Gate, "bind">, approvalWaitMs?: number): Bind {
  const known = new Map<string, { text: string | undefined; bound: BoundTool }>();
  return (tool, schema) => {
    const text = JSON.stringify(schema);
    const earlier = known.get(tool);
    if (earlier && earlier.text === text) return earlier.bound;
    const bound = gate.bind({ tool, schema: text && JSON.parse(text), approvalWaitMs });
    if (known.size >= MAX_BINDINGS) known.clear();
    known.set(tool, { text, bound });
    return bound;
  };
}
