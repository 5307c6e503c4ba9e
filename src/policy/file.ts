// Reads a policy file. JSON is YAML too, so one parser gives both their line numbers.
import { type Origin, type Place, PolicyError, type Problem } from "./error.ts";
import { slipIn } from "./slips.ts";
import { readTextFile } from "./text-file.ts";

const QUOTE_IT = "Put the whole condition in single quotes";

export async function readPolicyFile(file: string): Promise<{ document: unknown; origin: Origin }> {
  const saved = await readTextFile(file).catch((cause: Error) => {
    throw new PolicyError([{ file, message: cause.message }], { cause });
  });
  // A CR by itself ends a line in YAML, but not for this parser.
  const text = saved.replace(/\r(?!\n)/g, "\n");
  const { isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } = await import(
    "yaml"
  );
  const lineCounter = new LineCounter();
  const yaml = parseDocument(text, { lineCounter, prettyErrors: false, stringKeys: true });
  const lineAt = (offset = 0): number => lineCounter.linePos(offset).line || 1;
  const problems: Problem[] = [];

  const quoted: [start: number, end: number][] = [];
  visit(yaml, {
    Scalar(_, { type, range }) {
      if (range && type?.startsWith("QUOTE")) quoted.push([range[0], range[1]]);
    },
  });
  const slip = slipIn(
    text,
    quoted,
    yaml.errors.length > 0 && !(isMap(yaml.contents) && yaml.contents.flow),
  );
  if (slip) throw new PolicyError([{ file, line: lineAt(slip.offset), message: slip.message }]);

  // YAML takes `!x` for a tag and `&x` for an anchor, and drops them from the text.
  visit(yaml, {
    Node(_, node) {
      const mark =
        node.tag === undefined ? node.anchor?.match(/^\W/) && `&${node.anchor}` : node.tag;
      if (!mark) return;
      const message = `YAML reads ${JSON.stringify(mark)} as a tag or an anchor. ${QUOTE_IT}`;
      problems.push({ file, line: lineAt(node.range?.[0]), message });
    },
  });
  for (const { code, message, pos } of [...yaml.errors, ...yaml.warnings]) {
    const line = lineAt(pos[0]);
    if (problems.some((problem) => problem.line === line)) continue;
    const source = text.slice(lineCounter.lineStarts[line - 1], lineCounter.lineStarts[line]);
    if (code === "DUPLICATE_KEY") {
      const key = JSON.stringify(/^["']?([^:"'\n]*)/.exec(text.slice(pos[0], pos[0] + 100))?.[1]);
      problems.push({ file, line, message: `the key ${key} is repeated. Keep one` });
    } else if (code === "MULTIPLE_DOCS") {
      problems.push({ file, line, message: 'a second document starts here. Remove the "---"' });
    } else {
      problems.push({
        file,
        line,
        message: /\b(when|sum|max|per):/.test(source) ? `${message}. ${QUOTE_IT}` : message,
      });
    }
  }
  if (problems.length > 0) throw new PolicyError(problems);

  const lineOf = (place: Place): number => {
    let node: unknown = yaml.contents;
    let offset = yaml.contents?.range[0];
    for (const step of place) {
      const pair = isMap(node) && node.items.find(({ key }) => isScalar(key) && key.value === step);
      node = pair ? pair.value : isSeq(node) && node.items[Number(step)];
      const start = pair ? pair.key : node;
      if (isNode(start)) offset = start.range?.[0];
    }
    return lineAt(offset);
  };
  try {
    return { document: yaml.toJS(), origin: { file, lineOf } };
  } catch (cause) {
    // An unquoted glob such as *_delete reads as an alias.
    let line: number | undefined;
    visit(yaml, {
      Alias(_, alias) {
        if (!alias.resolve(yaml)) line ??= lineAt(alias.range?.[0]);
      },
    });
    const mend = line ? '. Put a glob that starts with "*" in quotes' : "";
    throw new PolicyError([{ file, line, message: (cause as Error).message + mend }], { cause });
  }
}
