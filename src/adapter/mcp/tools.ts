// A server's tools, as it lists them and as the gate knows them.
import type { Attempt } from "../../gate/describe.ts";
import type { BoundTool, Gate } from "../../gate/gate.ts";
import type { JsonSchema } from "../../gate/schema.ts";
import { isRecord } from "../../log/json.ts";

export type Schemas = ReadonlyMap<string, JsonSchema>;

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

export class Binder {
  readonly #known = new Map<string, { text: string | undefined; bound: BoundTool }>();

  constructor(
    private readonly gate: Pick<Gate, "bind">,
    private readonly approvalWaitMs?: number,
  ) {}

  /** Binds a tool again only when its schema has changed. */
  bind(tool: string, schema?: JsonSchema): BoundTool {
    const text = JSON.stringify(schema);
    const earlier = this.#known.get(tool);
    if (earlier && earlier.text === text) return earlier.bound;
    const { gate, approvalWaitMs } = this;
    const bound = gate.bind({
      tool,
      schema: text && JSON.parse(text),
      approvalWaitMs,
    });
    if (this.#known.size >= MAX_BINDINGS) this.#known.clear();
    this.#known.set(tool, { text, bound });
    return bound;
  }

  /** Leaves a receipt, without the arguments: they are in doubt, or no schema says which are secret. */
  async refuse(tool: string, why: string, attempt: Attempt): Promise<void> {
    const bound = this.#known.get(tool)?.bound ?? this.bind(tool);
    await bound.admit(undefined, { ...attempt, unfit: why }).catch(() => {});
  }
}
