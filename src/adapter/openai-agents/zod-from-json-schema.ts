import { type ZodType, z } from "zod";
import { compileSchema, type JsonSchema } from "../../gate/schema.ts";
import { snapshot, UnfitData } from "../../gate/snapshot.ts";

/** A zod type that accepts only what the JSON Schema does. An object schema gives a zod object. */
export function zodFromJsonSchema(schema: JsonSchema): ZodType<unknown> {
  const original = compileSchema(schema);
  // Zod's conversion skips some keywords without a sign, so the original has the last word.
  return shapeOf(schema).superRefine((value, context) => {
    try {
      original.parse(snapshot(value));
    } catch (error) {
      if (!(error instanceof UnfitData)) throw error;
      context.addIssue({ code: "custom", message: error.message, path: error.path });
    }
  });
}

function shapeOf(schema: JsonSchema): ZodType<unknown> {
  try {
    return z.fromJSONSchema(schema);
  } catch {
    // Zod has no form for keywords such as `not` and `if`.
    return schema.type === "object" ? z.looseObject({}) : z.unknown();
  }
}
