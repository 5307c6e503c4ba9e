import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";

const MAX_BYTES = 4 * 1024 * 1024;

/** Reads a small file that a person saved. The message of an error leaves the path to the caller. */
export async function readTextFile(path: string): Promise<string> {
  const bytes = await buffer(createReadStream(path, { end: MAX_BYTES })).catch((cause) => {
    throw cause.code === "ENOENT" ? new Error("there is no such file", { cause }) : cause;
  });
  if (bytes.length > MAX_BYTES) throw new Error("the file is over the limit of 4 MiB");
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new Error("the file is not UTF-8 text. Save it as UTF-8", { cause });
  }
}
