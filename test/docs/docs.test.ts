import { Command } from "commander";
import { expect, test, vi } from "vitest";
import { commandFaults, labelFaults, linkFaults, policyFaults } from "./checks.ts";
import { isTemporal, PAGES, parsePage } from "./pages.ts";
import { typeFaults } from "./types.ts";

// The real command line, caught as it starts to parse.
const parse = vi.spyOn(Command.prototype, "parseAsync").mockResolvedValue(undefined);
await import("../../src/cli/main.ts");
const [program] = parse.mock.contexts;

const block = (language, code) => `\`\`\`${language}\n${code}\n\`\`\`\n`;

// Each check also gets faulty pages, and must find exactly their faults.
test.each([
  {
    name: "every block has a label that is checked",
    check: labelFaults,
    faulty: [
      [block("js", "gate.wrp()"), "2: label the block"],
      [block("ts skip", "gate.wrp()"), "2: label the block"],
      ["```ts\ngate.wrp()", "1: a fence is not closed"],
    ],
  },
  {
    name: "the samples compile",
    check: (pages) => typeFaults(pages.filter((page) => !isTemporal(page))),
    faulty: [
      [block("ts", "\ngate.wrp();"), "3: Property 'wrp' does not exist"],
      [block("ts", 'import { gard } from "toolwarden";'), "no exported member named 'gard'"],
      [block("ts", "guard([rules]);"), "Cannot find name 'guard'"],
      [block("ts", "// @ts-nocheck\ngate.wrp();"), "turns the compiler off"],
    ],
  },
  {
    name: "the policies load",
    check: policyFaults,
    faulty: [
      [block("yaml", "rules: [{ id: a, allow: b, when: arg.n > 1 }]"), "arg"],
      [block("yaml", "limts: []"), "limts"],
    ],
  },
  {
    name: "the commands and their flags exist",
    check: (pages) => commandFaults(pages, program),
    faulty: [
      [block("sh", "npx toolwarden audit verfy"), "audit has no command verfy"],
      [block("sh", "A=1 toolwarden halt \\\n  --agnt billing"), "halt has no flag --agnt"],
      [block("json", '"bin/toolwarden", "args": ["mcp", "--polcy", "--", "--x"]'), "--polcy"],
      ["Run `toolwarden halts [--by ID]`.", "halts has no flag --by"],
    ],
  },
  {
    name: "the links lead somewhere",
    check: linkFaults,
    faulty: [
      ["[a](gates.md)", "there is no docs/gates.md"],
      ["[a](gate.md#option)", "no heading for gate.md#option"],
      ["# A `b`\n[a](#a-b) [b](#b)", "2: there is no heading for #b"],
    ],
  },
])(
  "$name",
  async ({ check, faulty }) => {
    const pages = faulty.map(([text], i) => parsePage(`docs/faulty-${i}.md`, text));
    expect((await check([...PAGES, ...pages])).sort()).toEqual(
      faulty.map(([, fault], i) => expect.stringMatching(`^docs/faulty-${i}.md:.*${fault}`)),
    );
  },
  180_000,
);

test("the reference names every command and flag", () => {
  const { prose } = parsePage("docs/cli.md");
  const manual = PAGES.map((page) => page.prose).join("\n");
  const missing = (command, name) => [
    ...(command.commands.length > 0 || prose.includes(`\`${name}`) ? [] : [name]),
    ...command.options.map(({ long }) => long).filter((flag) => !manual.match(`${flag}[^\\w-]`)),
    ...command.commands.flatMap((each) => missing(each, `${name} ${each.name()}`)),
  ];
  expect(missing(program, "toolwarden")).toEqual([]);
});
