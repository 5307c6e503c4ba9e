// Strict mode lists every field as required, and spells an optional one as "this or null".
import type { JsonSchema } from "../../../gate/schema.ts";
import { isRecord } from "../../../log/json.ts";

/** The schema of what the tool gets, where optional fields and those with a default may be missing. */
export function judgedSchema(parameters: object, strict: boolean): JsonSchema {
  return JSON.parse(JSON.stringify(parameters), (_key, node: unknown) => {
    if (!strict || !isRecord(node)) return node;
    const { properties, required } = node;
    if (!isRecord(properties) || !Array.isArray(required)) return node;
    return { ...node, required: required.filter((key) => !mayBeMissing(properties[key])) };
  });
}

function mayBeMissing(field: unknown): boolean {
  return isRecord(field) && ("default" in field || isOptional(field) || allowsNull(field));
}

function allowsNull(schema: unknown): boolean {
  return isRecord(schema) && [schema.type].flat().includes("null");
}

function isOptional(field: unknown): boolean {
  return isRecord(field) && Array.isArray(field.anyOf) && field.anyOf.some(allowsNull);
}

/** Drops the nulls that stand for a missing field, as the SDK will. It changes `value`. */
export function dropOptionalNulls(value: unknown, schema: unknown): void {
  if (!isRecord(schema)) return;
  const { anyOf, items, properties } = schema;
  if (Array.isArray(anyOf)) {
    const branches = anyOf.filter((branch) => !allowsNull(branch));
    if (branches.length === 1) dropOptionalNulls(value, branches[0]);
  }
  if (Array.isArray(value)) for (const item of value) dropOptionalNulls(item, items);
  if (!isRecord(value) || !isRecord(properties)) return;
  for (const [key, field] of Object.entries(properties)) {
    if (!Object.hasOwn(value, key)) continue;
    if (value[key] === null && isOptional(field)) delete value[key];
    else dropOptionalNulls(value[key], field);
  }
}
