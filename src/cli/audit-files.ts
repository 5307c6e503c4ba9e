// Files that may have been through Windows: a byte order mark, CRLF, or PowerShell's UTF-16.
import { createReadStream } from "node:fs";

const MIB = 1024 * 1024;
/** Room for the largest arguments and facts that a gate takes. */
const MAX_LENGTH = 128 * MIB;
const MAX_NOTE_LENGTH = MIB;

/** The file's lines without their ends, a batch at a time. */
export async function* linesOf(path: string, maxLength = MAX_LENGTH): AsyncGenerator<string[]> {
  let rest = "";
  for await (const text of decode(path)) {
    const lines = text.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    if (rest.length > maxLength) throw tooLong(path, "a line", maxLength);
    if (lines.length > 0)
      yield lines.map((line) => (line.endsWith("\r") ? line.slice(0, -1) : line));
  }
  if (rest !== "") yield [rest.trimEnd()];
}

export async function textOf(
  path: string,
  batches: AsyncIterable<string[]>,
  maxLength = MAX_LENGTH,
): Promise<string> {
  let text = "";
  for await (const lines of batches) {
    text += `${lines.join("\n")}\n`;
    if (text.length > maxLength) throw tooLong(path, "the file", maxLength);
  }
  return `${text.trim()}\n`;
}

export function readNote(path: string): Promise<string> {
  return textOf(path, linesOf(path, MAX_NOTE_LENGTH), MAX_NOTE_LENGTH);
}

async function* decode(path: string): AsyncGenerator<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  try {
    for await (const bytes of createReadStream(path)) {
      const isUtf16 = bytes[0] === 0xff && bytes[1] === 0xfe;
      decoder ??= new TextDecoder(isUtf16 ? "utf-16le" : "utf-8", { fatal: true });
      yield decoder.decode(bytes, { stream: true });
    }
    yield decoder?.decode() ?? "";
  } catch (cause) {
    const { code = "", message } = cause as NodeJS.ErrnoException;
    const known: Record<string, string> = {
      ENOENT: "there is no such file",
      ERR_ENCODING_INVALID_ENCODED_DATA: "the file is not text. Name a store with --store",
    };
    throw new Error(`${path}: ${known[code] ?? message}`, { cause });
  }
}

function tooLong(path: string, what: string, maxLength: number): Error {
  return new Error(`${path}: ${what} is over the limit of ${maxLength / MIB} MiB`);
}
