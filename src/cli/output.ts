import { once } from "node:events";

export const EXIT = { yes: 0, no: 1, wrongCall: 2 } as const;

/** Text from a store or a file must not be able to move the cursor, hide, or reorder what is shown. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu, (char) =>
    char === "\n"
      ? char
      : char
          .split("")
          .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
          .join(""),
  );
}

export function say(...lines: string[]): void {
  process.stdout.write(`${printable(lines.join("\n"))}\n`);
}

export function sayJson(value: unknown): void {
  say(JSON.stringify(value, null, 2));
}

export function complain(message: string): void {
  process.stderr.write(`${printable(message)}\n`);
}

/** Ends the command with a plain "no". */
export function refuse(message: string): void {
  complain(message);
  process.exitCode = EXIT.no;
}

/** Writes data as it is, no faster than the reader takes it. */
export async function emit(data: string): Promise<void> {
  if (!process.stdout.write(data)) await once(process.stdout, "drain");
}

export function count(n: number, noun: string): string {
  return `${n.toLocaleString("en-US")} ${noun}${n === 1 ? "" : "s"}`;
}

/** Lines with their columns aligned. A cell stays on its line. */
export function table(rows: string[][]): string[] {
  const cells = rows.map((row) => row.map((cell) => printable(cell).replaceAll("\n", "\\n")));
  const widths: number[] = [];
  for (const row of cells) {
    for (const [i, cell] of row.entries()) widths[i] = Math.max(widths[i] ?? 0, cell.length);
  }
  return cells.map((row) =>
    row
      .map((cell, i) => cell.padEnd(widths[i] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}
