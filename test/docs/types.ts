import { readFileSync } from "node:fs";
import ts from "typescript";
import { ROOT } from "../support/process.ts";
import { blocksOf } from "./pages.ts";

const AMBIENT = `${ROOT}test/docs/ambient.ts`;
const ESCAPE = /@ts-(ignore|nocheck|expect-error)|\bas (any|never)\b|: any\b/;

/** Compiles each `ts` block as a module of its own in `folder`, all in one program. */
export function typeFaults(pages, folder = "test/docs") {
  const samples = new Map(
    blocksOf(pages, "ts").map((block, i) => [`${ROOT}${folder}/sample-${i}.ts`, block]),
  );
  const { compilerOptions } = JSON.parse(readFileSync(`${ROOT}tsconfig.json`, "utf8"));
  const { options } = ts.convertCompilerOptionsFromJson(
    { ...compilerOptions, baseUrl: ".", noUnusedLocals: false, moduleDetection: "force" },
    ROOT,
  );
  const host = ts.createCompilerHost(options);
  host.jsDocParsingMode = ts.JSDocParsingMode.ParseForTypeErrors;
  host.readFile = (name) =>
    samples.has(name) ? withPageNames(samples.get(name)) : ts.sys.readFile(name);
  const program = ts.createProgram([AMBIENT, ...samples.keys()], options, host);

  return program.getRootFileNames().flatMap((name) => {
    const source = program.getSourceFile(name);
    const { file, line, code } = samples.get(name) ?? { file: name, line: 1, code: source.text };
    const faults = [
      ...program.getSyntacticDiagnostics(source),
      ...program.getSemanticDiagnostics(source),
    ].map(({ start, messageText }) => {
      const at = line + source.getLineAndCharacterOfPosition(start).line;
      return `${file}:${at}: ${ts.flattenDiagnosticMessageText(messageText, " ")}`;
    });
    return ESCAPE.test(code) ? [...faults, `${file}:${line}: it turns the compiler off`] : faults;
  });
}

/** Adds the names of the page's own namespace in ambient.ts, but for those that the block declares. */
function withPageNames({ file, code }) {
  const page = file.replace(/^docs\/|\W|md$/g, "");
  const namespace = new RegExp(`namespace ${page}Page \\{\\n([^]*?)\\n  \\}`);
  const body = readFileSync(AMBIENT, "utf8").match(namespace)?.[1] ?? "";
  const names = [...body.matchAll(/const (\w+)/g)]
    .map(([, name]) => name)
    .filter((name) => !new RegExp(`^const ${name}\\b`, "m").test(code));
  return code + names.map((name) => `declare const ${name}: typeof ${page}Page.${name};`).join("");
}
