// Checks the fields that a condition mentions against a JSON Schema.
import type { JsonSchema } from "../gate/schema.ts";
import { resolveRef } from "../gate/secrets.ts";
import { formatPath } from "../gate/snapshot.ts";
import { isRecord } from "../log/json.ts";
import { EACH, type FieldPath, type Use } from "./cel/reads.ts";
import { fits, type Kind, nameOf } from "./cel/values.ts";

export interface Misfit {
  message: string;
  /** The path of the field, if the trouble is that the schema lacks it. */
  absent?: FieldPath;
}

const ANYTHING: JsonSchema = {};

const KINDS: Record<string, Kind> = {
  integer: "number",
  number: "number",
  string: "string",
  boolean: "bool",
  array: "list",
  object: "map",
  null: "null",
  timestamp: "timestamp",
};

/** `schema` describes the variable that the use's path starts with. */
export function misfit({ path, kind, literals }: Use, schema: JsonSchema): Misfit | undefined {
  let shapes = alternatives(schema, schema);
  for (let depth = 1; depth < path.length; depth++) {
    const parents = shapes;
    const key = path[depth] ?? EACH;
    shapes = parents
      .flatMap((shape) => children(shape, key))
      .flatMap((s) => alternatives(s, schema));
    if (shapes.length > 0) continue;
    const absent = path.slice(0, depth + 1);
    const known = new Set(parents.flatMap((shape) => Object.keys(shape.properties ?? {})));
    const hint = known.size > 0 ? `. The fields there are ${[...known].join(", ")}` : "";
    return { message: `there is no field ${show(absent)}${hint}`, absent };
  }

  const kinds = shapes.map(kindsOf);
  if (
    kind &&
    kind !== "presence" &&
    kinds.every((some) => some?.every((one) => !fits(one, kind)))
  ) {
    const actual = [...new Set(kinds.flatMap((some) => some ?? []))].map(nameOf).join(" or ");
    return { message: `${show(path)} is ${actual}, but it is used as ${nameOf(kind)}` };
  }
  const choices = shapes.map(choicesOf);
  const stray = literals?.find((text) => choices.every((some) => some?.includes(text) === false));
  if (stray === undefined) return undefined;
  const allowed = JSON.stringify(choices.flat());
  return { message: `${show(path)} is never ${JSON.stringify(stray)}. It is one of ${allowed}` };
}

function show([root, ...steps]: FieldPath): string {
  return formatPath(
    String(root),
    steps.map((step) => (step === EACH ? 0 : step)),
  );
}

/** The plain shapes that a schema may take, with references and unions opened up. */
function alternatives(schema: unknown, root: JsonSchema, seen = new Set<unknown>()): JsonSchema[] {
  if (schema === false || seen.has(schema)) return [];
  if (!isRecord(schema)) return [ANYTHING];
  seen.add(schema);
  const { anyOf, oneOf, allOf, then, else: otherwise, $ref } = schema;
  const parts = [anyOf, oneOf, allOf, then, otherwise].flat().filter((part) => part !== undefined);
  if ($ref !== undefined) parts.push(resolveRef($ref, root) ?? ANYTHING);
  const shapes = parts.flatMap((part) => alternatives(part, root, seen));
  if (shapes.length === 0) return [schema];
  // A part such as { required: [...] } narrows its siblings, and describes no fields of its own.
  const telling = [schema, ...shapes].filter((shape) => shape.properties || shape.items);
  const isUnion = (anyOf ?? oneOf) && !telling.includes(schema);
  return isUnion || telling.length === 0 ? shapes : telling;
}

function children(shape: JsonSchema, key: FieldPath[number]): unknown[] {
  const kinds = kindsOf(shape) ?? ["list", "map"];
  if (typeof key !== "string") {
    if (key === EACH && kinds.includes("map") && !shape.items) return [ANYTHING];
    const items = [shape.prefixItems ?? [], shape.items ?? []].flat();
    return kinds.includes("list") ? (items.length > 0 ? items : [ANYTHING]) : [];
  }
  if (!kinds.includes("map")) return [];
  const { properties, additionalProperties, patternProperties } = shape;
  if (isRecord(properties) && Object.hasOwn(properties, key)) return [properties[key]];
  if (patternProperties) return [ANYTHING];
  // JSON Schema leaves an object open by default, but then no misspelt field could be caught.
  return [additionalProperties ?? !isRecord(properties)];
}

function kindsOf({ type }: JsonSchema): Kind[] | undefined {
  return type === undefined
    ? undefined
    : [type].flat().map((name) => KINDS[String(name)] ?? "other");
}

function choicesOf(shape: JsonSchema): unknown[] | undefined {
  if (Array.isArray(shape.enum)) return shape.enum;
  if ("const" in shape) return [shape.const];
  return shape.type === "null" ? [null] : undefined;
}
