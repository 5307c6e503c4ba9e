// Reads the Markdown that we ship. Each check of it returns its faults as "file:line: what".
import { readdirSync, readFileSync } from "node:fs";
import { ROOT } from "../support/process.ts";

/** Splits a page into its fenced blocks and its prose. Both keep their line numbers. */
export function parsePage(file, text = readFileSync(ROOT + file, "utf8")) {
  const blocks = [];
  const fenced = /^[ >]*(`{3,}|~{3,})(.*)\n([\s\S]*?)^[ >]*\1$/gm;
  const prose = text.replace(fenced, (all, _fence, language, code, at) => {
    blocks.push({ file, line: lineAt(text, at) + 1, language, code });
    return all.replace(/.+/g, "");
  });
  return { file, prose, blocks };
}

export const lineAt = (text, at) => text.slice(0, at).split("\n").length;

export const PAGES = ["", "docs/"].flatMap((folder) =>
  readdirSync(ROOT + folder)
    .filter((name) => name.endsWith(".md"))
    .map((name) => parsePage(folder + name)),
);

/** Its samples need packages that only the services tests install. */
export const isTemporal = ({ file }) => file === "docs/temporal.md";

export const blocksOf = (pages, ...languages) =>
  pages.flatMap(({ blocks }) => blocks).filter(({ language }) => languages.includes(language));
