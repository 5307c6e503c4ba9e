import { existsSync, writeFileSync } from "node:fs";
import { join, posix } from "node:path";
import { loadPolicy } from "toolwarden";
import { parseDocument } from "yaml";
import { scratch } from "../support/gate.ts";
import { ROOT } from "../support/process.ts";
import { blocksOf, lineAt, parsePage } from "./pages.ts";

const LANGUAGES = ["ts", "yaml", "sh", "console", "json", "sql", "diff", "text"];

/** A block under another label, such as `js` or none, would pass every check unseen. */
export function labelFaults(pages) {
  return pages.flatMap(({ file, blocks, prose }) => [
    ...blocks
      .filter(({ language }) => !LANGUAGES.includes(language))
      .map(({ line }) => `${file}:${line}: label the block with one of ${LANGUAGES}`),
    ...matches({ file, prose }, /```|~~~/g).map(({ at }) => `${at}: a fence is not closed`),
  ]);
}

/** Every `yaml` block is a policy, or a part of one. */
export async function policyFaults(pages) {
  const path = join(scratch(), "policy.yaml");
  const faults = [];
  for (const { file, line, code } of blocksOf(pages, "yaml")) {
    const document = parseDocument(code);
    const rest = Object.entries({ version: "1", rules: '[{ id: rest, allow: "*" }]' })
      .filter(([key]) => !document.has(key))
      .map(([key, value]) => `${key}: ${value}\n`);
    writeFileSync(path, code + rest.join(""));
    await loadPolicy(path).catch(({ message }) => faults.push(`${file}:${line}: ${message}`));
  }
  return faults;
}

/** Each `toolwarden …` in a shell block, a client's JSON config or inline code. */
export function commandFaults(pages, program) {
  const inline = pages.flatMap((page) => matches(page, /`([^`]+)`/g));
  const fenced = blocksOf(pages, "sh", "console", "json").map(({ file, line, language, code }) => ({
    at: `${file}:${line}`,
    text:
      language === "json"
        ? code.replace(/("args": \[|[",\s])+/g, " ")
        : code.replaceAll("\\\n", " "),
  }));
  return [...inline, ...fenced].flatMap(({ at, text }) =>
    [...text.matchAll(/(?:^|npx |\$ |=\S+ |bin\/)toolwarden ([^\n|>#&;]+)/gm)]
      .flatMap(([, line]) => faultsInCall(program, line.split(" -- ")[0].match(/[^\s[\]]+/g)))
      .map((fault) => `${at}: ${fault}`),
  );
}

function faultsInCall(command, words) {
  const [first, ...rest] = words;
  if (command.commands.length > 0 && /^[a-z]/.test(first ?? "")) {
    const next = command.commands.find((each) => each.name() === first);
    return next ? faultsInCall(next, rest) : [`${command.name()} has no command ${first}`];
  }
  const flags = ["--help", ...command.options.map(({ long }) => long)];
  return words
    .filter((word) => word.startsWith("--") && !flags.includes(word.split("=")[0]))
    .map((flag) => `${command.name()} has no flag ${flag}`);
}

export function linkFaults(pages) {
  return pages.flatMap((page) =>
    matches(page, /\](?:\(|: )([^)\s]+)/g).flatMap(({ at, text }) => {
      if (/^https?:/.test(text)) return [];
      const [path, anchor] = text.split("#");
      const file = posix.join(posix.dirname(page.file), path);
      if (path && !existsSync(ROOT + file)) return [`${at}: there is no ${file}`];
      const isThere = !anchor || anchorsOf(path ? parsePage(file) : page).includes(anchor);
      return isThere ? [] : [`${at}: there is no heading for ${text}`];
    }),
  );
}

/** As GitHub names them. */
function anchorsOf(page) {
  return matches(page, /^#+ (.+)/gm).map(({ text }) =>
    text
      .toLowerCase()
      .replace(/\]\(.*?\)|[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

function matches({ file, prose }, pattern) {
  return [...prose.matchAll(pattern)].map((match) => ({
    at: `${file}:${lineAt(prose, match.index)}`,
    text: match[1],
  }));
}
