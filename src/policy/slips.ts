// What copying from a page or a chat does to a file, and YAML reports as something else or not at all.

const ODD = String.raw`[\p{Zs}\u200b\u2060\ufeff](?<! )`;
/** At the edge of a value it becomes a part of it, so a list of sanctioned names would miss one. */
const AT_AN_EDGE = new RegExp(
  String.raw`${ODD}(?:(?<=(?:^|[:,[{-]) *.)|(?= *(?:[,\]}#]|$)))`,
  "mu",
);
const COMMENT = /(?<=^|[ \t])#.*/gm;

const WHEN_BROKEN: [RegExp, string][] = [
  [/^ *(```|~~~)/m, "this is a Markdown fence. Remove it, and the one that closes it"],
  [/^ *\t[ \t]*\S/m, "this line is indented with a tab. Use spaces"],
];

export function codePointOf(character: string): string {
  return `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
}

/** `quoted` is in order. What stands in quotes or in a comment is taken as meant. */
export function slipIn(
  text: string,
  quoted: [start: number, end: number][],
  isBroken: boolean,
): { offset: number; message: string } | undefined {
  let bare = "";
  for (const [start, end] of quoted)
    bare += text.slice(bare.length, start).padEnd(end - bare.length, "_");
  bare = (bare + text.slice(bare.length)).replace(COMMENT, ({ length }) => "#".repeat(length));

  const odd = AT_AN_EDGE.exec(bare);
  if (odd) {
    const message = `this line has a non-breaking or invisible space (${codePointOf(odd[0])}). Replace each in the file with a plain space`;
    return { offset: odd.index, message };
  }
  for (const [pattern, message] of isBroken ? WHEN_BROKEN : []) {
    const offset = bare.search(pattern);
    if (offset >= 0) return { offset, message };
  }
  return undefined;
}
