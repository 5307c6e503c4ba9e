import { Ajv, type ErrorObject, type Options, type ValidateFunction } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import formats from "ajv-formats";
import { toJSONSchema, type ZodType } from "zod";
import { isRecord } from "../log/json.ts";
import { bounded, regExp, uniqueItems } from "./bounded.ts";
import { isPlain, isUnchanged, setField, snapshot, UnfitData } from "./snapshot.ts";

export type JsonSchema = Record<string, unknown>;
export type Schema = ZodType | JsonSchema;

/** A tool's schema, whichever way it was written. */
export interface ToolSchema {
  json: JsonSchema;
  /** Takes a snapshot and gives it back with defaults filled in. Throws `UnfitData`. */
  parse(args: unknown): unknown;
}

export function compileSchema(schema: Schema): ToolSchema {
  if (isZod(schema)) return fromZod(schema);
  if (!isPlain(schema) || "_def" in schema) {
    throw new TypeError("a schema must be a Zod 4 schema or a JSON Schema object");
  }
  return fromJsonSchema(schema);
}

function isZod(schema: Schema): schema is ZodType {
  return isRecord(schema) && "_zod" in schema;
}

function fromZod(schema: ZodType): ToolSchema {
  return {
    json: toJSONSchema(schema, { io: "input", unrepresentable: "any" }),
    async parse(args) {
      const { data, error } = await schema.safeParseAsync(args);
      const [issue] = error?.issues ?? [];
      if (!issue) return withDefaults(args, data);
      // The message of a refinement may quote the value.
      throw missesSchema(
        issue.path,
        issue.code === "custom" ? "a refinement fails" : issue.message,
      );
    },
  };
}

/** References can multiply the work at each level of the data, and most formats are RegExps. */
const CAN_BE_SLOW =
  /"\$(ref|dynamicRef|recursiveRef)":|"format":"(?!(date|time|date-time|uuid|int32|int64|float|double)")/;

function fromJsonSchema(json: JsonSchema): ToolSchema {
  const text = JSON.stringify(json, withoutFalseNull);
  const validate = compileJsonSchema(JSON.parse(text));
  const hasDefaults = text.includes('"default":');
  const canBeSlow = CAN_BE_SLOW.test(text);
  return {
    json,
    parse(args) {
      const parsed = hasDefaults ? structuredClone(args) : args;
      if (bounded(() => validate(parsed), canBeSlow)) return withDefaults(args, parsed);
      throw fromAjvError(validate.errors?.at(-1));
    },
  };
}

const AJV_OPTIONS: Options = {
  strict: false,
  strictNumbers: true,
  logger: false,
  useDefaults: true,
  ownProperties: true,
  // Loading the meta-schemas would cost more than all the tools' own; keywords are still checked.
  meta: false,
  validateSchema: false,
  // 0.07 is a multiple of 0.01, though not in binary.
  multipleOfPrecision: 9,
  code: { regExp },
};

/** `strict` refuses a misspelt keyword or format, which JSON Schema would ignore. */
export function compileJsonSchema(
  { $schema, $async, ...schema }: JsonSchema,
  { strict = false } = {},
): ValidateFunction {
  // One instance for each schema: a shared one would keep them all, and mix up their `$id`s.
  const Validator = /draft-0\d/.test(String($schema)) ? Ajv : Ajv2020;
  const ajv = new Validator({ ...AJV_OPTIONS, strictSchema: strict, keywords: ["secret"] });
  formats.default(ajv);
  return ajv
    .removeKeyword("id")
    .removeKeyword("uniqueItems")
    .addKeyword(uniqueItems)
    .compile(schema);
}

function fromAjvError(error: ErrorObject | undefined): UnfitData {
  const path = (error?.instancePath ?? "")
    .split("/")
    .slice(1)
    .map((step) => (/^\d+$/.test(step) ? Number(step) : step));
  const { additionalProperty, allowedValues } = error?.params ?? {};
  if (additionalProperty) return missesSchema([...path, additionalProperty], "no such field");
  const choices = allowedValues ? ` ${JSON.stringify(allowedValues)}` : "";
  return missesSchema(path, `${error?.message}${choices}`);
}

function missesSchema(path: readonly PropertyKey[], why: string | undefined): UnfitData {
  const error = new UnfitData(`misses the tool's schema: ${why}`);
  error.path.push(...path.map((key) => (typeof key === "number" ? key : String(key))));
  return error;
}

/**
 * The tool gets the caller's own objects, so guards must see those and no less. A schema may fill
 * a gap, but a field that it strips stays, and a value that it rewrites is refused.
 */
function withDefaults(sent: unknown, parsed: unknown): unknown {
  if (sent === parsed) return sent;
  if (sent === undefined) return snapshot(parsed);
  const fill = (key: string | number, from: unknown, to: unknown): unknown => {
    try {
      return withDefaults(from, to);
    } catch (error) {
      if (error instanceof UnfitData) error.path.unshift(key);
      throw error;
    }
  };
  if (Array.isArray(sent) && Array.isArray(parsed) && sent.length <= parsed.length) {
    return Object.freeze(parsed.map((item, i) => fill(i, sent[i], item)));
  }
  if (isPlain(sent) && isPlain(parsed)) {
    const filled = { ...sent };
    for (const key of Object.keys(parsed)) {
      setField(
        filled,
        key,
        fill(key, Object.hasOwn(sent, key) ? sent[key] : undefined, parsed[key]),
      );
    }
    return Object.freeze(filled);
  }
  if (isUnchanged(parsed, sent)) return sent;
  throw new UnfitData(
    "is rewritten by the schema, but the tool would get it as it is. Parse the input first, and give a schema that describes the result",
  );
}

/** Python lists `x: str = None` as a string whose default is null. Filled in, that fails every call. */
function withoutFalseNull(this: JsonSchema, key: string, value: unknown): unknown {
  if (key !== "default" || value !== null) return value;
  const isTyped = "type" in this || "$ref" in this;
  return isTyped && !this.nullable && ![this.type].flat().includes("null") ? undefined : null;
}
