import { once } from "node:events";
import { printable } from "../gate/plain-text.ts";

export { printable, table } from "../gate/plain-text.ts";

export const EXIT = { yes: 0, no: 1, wrongCall: 2 } as const;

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
