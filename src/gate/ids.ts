export const MAX_ID_LENGTH = 512;

/** Whether a value is fit to stand in a receipt. */
export function isId(value: unknown): value is string {
  return (
    typeof value === "string" &&
    value.length > 0 &&
    value.length <= MAX_ID_LENGTH &&
    value.isWellFormed()
  );
}

export function isIdList(value: unknown): value is string[] {
  return Array.isArray(value) && value.every(isId);
}
