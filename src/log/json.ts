import { hash } from "node:crypto";
import { configure } from "safe-stable-stringify";

const stringify = configure({ strict: true });

/** RFC 8785 text. The value must be plain JSON and valid Unicode: a Map would come out as `{}`. */
export function canonicalJson(value: object): string {
  return stringify(value) as string;
}

/** Lowercase hex SHA-256 of the text's UTF-8 bytes. */
export function digest(text: string): string {
  return hash("sha256", text);
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
