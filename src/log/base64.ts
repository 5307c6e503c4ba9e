/** Standard padded base64 only. `Buffer.from` skips junk, which would give one value many spellings. */
export function fromBase64(text: string): Buffer | undefined {
  const bytes = Buffer.from(text, "base64");
  return bytes.toString("base64") === text ? bytes : undefined;
}
