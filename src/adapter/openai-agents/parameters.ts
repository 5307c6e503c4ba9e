import type { JsonObject } from "../../asap/json.ts";
import { isRecord } from "../../log/json.ts";

export interface Parameters {
  readonly strict: boolean;
  /** Shown to the model and enforced by the gate. */
  readonly schema: JsonObject;
}

// What strict mode can express. Anything else makes the tool non-strict, so no keyword is lost.
const ANY_TYPE = ["$schema", "type", "title", "description", "default", "enum", "const"];
const NUMERIC = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];
const STRICT_KEYWORDS: ReadonlyMap<unknown, readonly string[]> = new Map([
  ["object", ["properties", "required", "additionalProperties"]],
  ["array", ["items", "minItems", "maxItems"]],
  ["string", ["pattern", "format", "minLength", "maxLength"]],
  ["number", NUMERIC],
  ["integer", NUMERIC],
  ["boolean", []],
]);
const STRICT_FORMATS: ReadonlySet<unknown> = new Set(
  "date-time time date duration email hostname ipv4 ipv6 uuid".split(" "),
);
const DEEPEST_STRICT = 10;

/** Strict parameters where the schema allows, and otherwise the schema as it is. */
export function parametersOf(id: string, input: unknown = {}): Parameters {
  if (!isPlainSchema(input) || ![input.type ?? "object"].flat().includes("object")) {
    throw new TypeError(
      `The input schema of "${id}" must be a JSON Schema for an object. Give one in inputSchemas`,
    );
  }
  const schema = { properties: {}, ...structuredClone(input), type: "object" };
  const strict = closed(schema, 1);
  return { strict: strict !== undefined, schema: strict ?? schema };
}

/**
 * The schema with every object closed, or undefined if strict mode cannot express it. A strict tool
 * tells the model that there are no other fields, so the gate holds the model to that.
 */
function closed(schema: unknown, depth: number): JsonObject | undefined {
  if (!isRecord(schema) || depth > DEEPEST_STRICT) return undefined;
  const keywords = STRICT_KEYWORDS.get(schema.type);
  if (!keywords) return undefined;
  if (Object.keys(schema).some((key) => !ANY_TYPE.includes(key) && !keywords.includes(key))) {
    return undefined;
  }
  if ("format" in schema && !STRICT_FORMATS.has(schema.format)) return undefined;
  if (schema.type === "object") return closedObject(schema, depth);
  if (schema.type !== "array") return schema;
  const items = closed(schema.items, depth + 1);
  return items && { ...schema, items };
}

function closedObject(schema: JsonObject, depth: number): JsonObject | undefined {
  const { properties, required = [], additionalProperties } = schema;
  if (!isRecord(properties) || !Array.isArray(required)) return undefined;
  const entries = Object.entries(properties).map(([key, value]) => [key, closed(value, depth + 1)]);
  const isFreeForm = (additionalProperties ?? entries.length === 0) !== false;
  if (isFreeForm || entries.some(([, value]) => !value)) return undefined;
  if (required.some((key) => !Object.hasOwn(properties, key))) return undefined;
  return { ...schema, properties: Object.fromEntries(entries), additionalProperties: false };
}

// A zod schema has `type: "object"` too, and would read as a JSON Schema that allows anything.
function isPlainSchema(value: unknown): value is JsonObject {
  return isRecord(value) && typeof value.parse !== "function";
}
