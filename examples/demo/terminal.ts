import { styleText } from "node:util";

const colours = process.stdout.isTTY && process.stdout.hasColors();
const TONES = { plain: "dim", good: "green", bad: "red" } as const;

function paint(style: Parameters<typeof styleText>[0], text: string): string {
  return colours ? styleText(style, text) : text;
}

export function heading(text: string): void {
  console.log(`\n${paint("bold", text)}`);
}

/** One line: who speaks, and what they say. */
export function say(who: string, text: string, tone: keyof typeof TONES = "plain"): void {
  console.log(`  ${paint(TONES[tone], who.padEnd(9))} ${text}`);
}
