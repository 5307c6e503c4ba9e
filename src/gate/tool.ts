import { isDeepStrictEqual } from "node:util";
import type { Call } from "./call.ts";
import type { Guard } from "./guard.ts";
import { isId, MAX_ID_LENGTH } from "./ids.ts";
import { assertOption, type GateOptions } from "./options.ts";
import { compileSchema, type Schema, type ToolSchema } from "./schema.ts";
import { markedFields, Secrets } from "./secrets.ts";
import { ruleName } from "./tool-name.ts";

export interface ToolOptions<Result = unknown> {
  tool: string;
  schema?: Schema;
  /** Picks an id out of the result, to tie a ledger entry to its receipt. */
  reference?(result: Result): string;
  /** Names a call across retries, so that it is charged once. Never use the model's call id. */
  key?(call: Call): string | undefined;
  /** Running it twice under one key is harmless, so a retry may use its approval again. */
  idempotent?: boolean;
  /** In place of the gate's own, for this tool. */
  approvalWaitMs?: number;
  /** For an ASAP call, the provider's URL. */
  provider?: string;
  /** For an ASAP call, the capability's id. */
  capability?: string;
}

/** All that a gate knows of a tool before any call. */
export interface Tool extends Omit<ToolOptions, "schema"> {
  /** The same object, until a guard's new revision changes what it says. */
  readonly schema?: ToolSchema;
  readonly secrets: Secrets;
  facts?: (call: Call) => unknown;
}

/** Shows the tool to every guard, so that a rule that cannot fit it fails now, not at a call. */
export function bindTool(
  options: ToolOptions,
  guards: readonly Guard[],
  facts: GateOptions["facts"] = {},
): Tool {
  const name = options?.tool;
  if (!isId(name)) {
    throw new TypeError(
      `Name the tool, as in { tool: "refund" }, in 1 to ${MAX_ID_LENGTH} characters`,
    );
  }
  assertOption("approvalWaitMs", options.approvalWaitMs);
  const compile = (schema: Schema | undefined): ToolSchema | undefined => {
    try {
      return schema === undefined ? undefined : compileSchema(schema);
    } catch (cause) {
      throw new TypeError(`The schema of "${name}" is unusable: ${(cause as Error).message}`, {
        cause,
      });
    }
  };
  const own = compile(options.schema);
  const consult = (
    earlier?: ToolSchema,
  ): Pick<Tool, "schema" | "secrets"> & { revisions: unknown[] } => {
    const notes = guards.map((guard) => guard.bind?.({ name, schema: own?.json }) ?? {});
    const schemas = [own?.json, ...notes.map((note) => note.schema)].filter((json) => !!json);
    const secrets = [
      ...schemas.flatMap(markedFields),
      ...notes.flatMap((note) => note.secrets ?? []),
    ];
    const revisions = guards.map(({ revision }) => revision);
    const isSame = earlier && isDeepStrictEqual(earlier.json, schemas[0]);
    const schema = own ?? (isSame ? earlier : compile(schemas[0]));
    return { schema, secrets: new Secrets(secrets), revisions };
  };
  let known = consult();
  const current = (): typeof known => {
    if (guards.some(({ revision }, i) => revision !== known.revisions[i]))
      known = consult(known.schema);
    return known;
  };
  return {
    ...options,
    get schema() {
      return current().schema;
    },
    // A call whose tool cannot be bound again fails on its schema, and is still recorded.
    get secrets() {
      try {
        return current().secrets;
      } catch {
        return known.secrets;
      }
    },
    facts: Object.entries(facts).find(([tool]) => ruleName(tool) === ruleName(name))?.[1],
  };
}
