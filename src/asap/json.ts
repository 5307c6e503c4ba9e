import { isRecord } from "../log/json.ts";

export type JsonObject = Record<string, unknown>;

// A provider's error may have any shape, so each field is read for what it is worth.
export const asObject = (value: unknown): JsonObject => (isRecord(value) ? value : {});

export const asString = (value: unknown): string | undefined =>
  typeof value === "string" ? value : undefined;

export const asAmount = (value: unknown): number | undefined =>
  typeof value === "number" && Number.isFinite(value) && value >= 0 ? value : undefined;
