// A result as the tool meant it, without the wrapping that frameworks put on it for the model.
import { isRecord } from "../../log/json.ts";

const MAX_PARSED_LENGTH = 16 * 1024 * 1024;
const MCP_KEYS = ["content", "structuredContent", "isError", "_meta"];
const TEXT_KEYS = ["type", "text", "annotations", "_meta"];

export function unwrapped(result: unknown): unknown {
  const value = parsed(result);
  if (hasOnly(value, MCP_KEYS) && Array.isArray(value.content)) {
    if (value.isError) return undefined;
    return value.structuredContent ?? contentOf(value.content) ?? value;
  }
  return contentOf(Array.isArray(value) ? value : [value]) ?? value;
}

/** One text part gives its value, and several give a list. */
function contentOf(parts: unknown[]): unknown {
  const isText = (part: unknown): part is { text: unknown } =>
    hasOnly(part, TEXT_KEYS) && part.type === "text";
  if (parts.length === 0 || !parts.every(isText)) return undefined;
  const values = parts.map(({ text }) => parsed(text));
  return values.length === 1 ? values[0] : values;
}

function hasOnly(value: unknown, keys: string[]): value is Record<string, unknown> {
  return isRecord(value) && Object.keys(value).every((key) => keys.includes(key));
}

/** Text that reads as a number stays text, as an account's number must. */
function parsed(value: unknown): unknown {
  if (typeof value !== "string" || value.length > MAX_PARSED_LENGTH) return value;
  try {
    return /^\s*["[{]/.test(value) ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}
