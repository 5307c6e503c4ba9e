// Conditions from the whole grammar, and calls for them to read. Most are well typed, but not all.
import fc from "fast-check";
import { TIME_PARTS } from "../../src/policy/cel/time.ts";

export const NOW = "2030-03-31T01:30:15.250Z";

const TEXTS = [
  ...["", "a", "b", "ab", "Ab", "éZa", "a,b", "pay", " a ", "\u00a0a\ufeff", "\u0085a", "a\nb"],
  ...["É", "\u212a", "😀", "a😀b", "\uffff", "1", "10", "9", "-2", "+3", "1.5", "1e3", "0x10"],
];
const TIMES = [
  ...[NOW, "2030-03-31T03:30:15.25+02:00", "2030-03-31T01:30:15.250000001Z"],
  ...["2028-02-29T23:59:59Z", "2030-12-31T23:00:00-05:00", "1969-12-31T23:59:59.5Z"],
  // The reference reads the years 1 to 99 as 1901 to 1999.
  ...["0101-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "1880-06-01T12:00:00Z"],
];
const text = fc.constantFrom(...TEXTS);
const number = fc.oneof(
  { weight: 3, arbitrary: fc.integer({ min: -1, max: 3 }) },
  fc.constantFrom(500, 0.1, 1.5, -2.5, 1e-7, 1e21, 2 ** 53, 2 ** 63, -(2 ** 63), 1e308),
);
const time = fc.constantFrom(
  ...TIMES,
  "2030-02-30T00:00:00Z",
  "0000-01-01T00:00:00Z",
  "2030-01-01",
);
const list = (item) => fc.array(item, { maxLength: 3 });
const scalar = fc.oneof(text, number, fc.boolean(), fc.constant(null));
const object = (item) => fc.dictionary(fc.constantFrom("a", "b", "1", "constructor"), item);
const anything = fc.oneof(scalar, list(scalar), object(scalar), list(object(scalar)));
const mostly = (arbitrary) => fc.oneof({ weight: 30, arbitrary }, anything);
const fields = { n: number, m: number, s: text, t: text, b: fc.boolean(), at: time };
const containers = { ns: list(number), ss: list(text), o: object(number), x: anything };

export const CALLS = fc.record({
  tool: fc.constant("pay"),
  args: fc.record(
    Object.fromEntries(
      Object.entries({ ...fields, ...containers }).map(([key, value]) => [key, mostly(value)]),
    ),
  ),
  facts: object(anything),
  principal: fc.record({ id: text, roles: list(text) }),
  tenant: text,
  agent: text,
});

const quoted = (texts) => texts.map((item) => JSON.stringify(item));
const each = (names, form) => names.split(" ").map((name) => form.replace("@", name));
const COMPARE = "== != < <= > >=";

// <kind> stands for an expression of that kind. Loops name their item `i` or `w`.
const LEAVES = {
  bool: ["true", "false", "args.b", "has(args.o.a)", "has(facts.b)", "has(args.x.constructor)"],
  number: [
    ...["args.n", "args.m", "args.n", 'args["m"]', "args.o.a", "args.ns[0]", "0", "1", "2", "-1"],
    ...["500", "500.0", "0.0", "1.5", "0.1", "9007199254740993", "9223372036854775807", "1e308"],
    "-9223372036854775808",
  ],
  text: ["args.s", "args.t", "args.s", "args.ss[0]", "principal.id", "tenant", "agent", "<quote>"],
  numbers: ["args.ns", "[1, 2.0, 500]", "[]"],
  texts: ["args.ss", "principal.roles", '["a", "1"]'],
  object: ["args.o", "facts", '{"a": 1}'],
  time: ["now", "timestamp(args.at)", "timestamp(<instant>)"],
  span: each("1h 90m -1.5s 0s 1ms 1ns 24h 1h30m", 'duration("@")'),
  any: [
    "args.x",
    "args.x",
    "args.s",
    "args.ns",
    "facts.a",
    "args.x[0]",
    "args.x.a",
    "args.missing",
    "null",
  ],
  quote: quoted(TEXTS),
  instant: quoted(TIMES),
  pattern: quoted(["^a", "b$", "^.$", "(?i)k", "\\d+", "\\s", "^\\pL+$", "[[:alpha:]]", "a.b", ""]),
  zone: ["", ...quoted(["UTC", "Europe/Berlin", "America/St_Johns", "+05:30", "-08:00"])],
  type: ["string", "double", "bool", "list", "map", "null_type", "type(<any>)"],
};
const BRANCHES = {
  bool: [
    ...["!(<bool>)", "(<bool> && <bool>)", "(<bool> || <bool>)", "(<bool> ? <bool> : <bool>)"],
    ...["number", "number", "text", "time"].flatMap((k) => each(COMPARE, `(<${k}> @ <${k}>)`)),
    ...["bool", "span", "any"].flatMap((k) => each("== <", `(<${k}> @ <${k}>)`)),
    ...["numbers", "texts", "object", "any"].flatMap((k) => each("== !=", `(<${k}> @ <${k}>)`)),
    ...["(<any> == null)", "(type(<any>) == <type>)", "has(<object>.a)", "(<any> in <any>)"],
    ...["(<number> in <numbers>)", "(<text> in <texts>)", "(<text> in <object>)"],
    ...Object.keys(TIME_PARTS).map((name) => `(<time>.${name}(<zone>) % 3 == 0)`),
    ...["(tool == <text>)", "(tool in <texts>)", "<text>.matches(<pattern>)"],
    ...each("startsWith endsWith contains", "<text>.@(<text>)"),
    ...each("startsWith endsWith contains", "tool.@(<text>)"),
    ...each("all exists exists_one", "<numbers>.@(i, i > <number> || <bool>)"),
    ...each("all exists exists_one", "<texts>.@(w, w != <text> && <bool>)"),
    ...each("all exists exists_one", "<any>.@(i, <any>.exists(w, w == i))"),
  ],
  number: [
    ...each("+ - * / %", "(<number> @ <number>)"),
    ...["-(<number>)", "(<bool> ? <number> : <number>)", "<numbers>[<number>]", "<object>[<text>]"],
    ...["size(<any>)", "size(<text>)", "<texts>.size()", "<text>.indexOf(<quote>)"],
    ...each("int double", "@(<number>)"),
    ...each("int double", "@(<text>)"),
    ...Object.keys(TIME_PARTS).map((name) => `<time>.${name}(<zone>)`),
  ],
  text: [
    ...["(<text> + <text>)", "string(<any>)", "string(<number>)", "<texts>.join(<quote>)"],
    ...["<text>.substring(<number>)", "<text>.substring(<number>, <number>)", "<texts>[<number>]"],
    ...each("lowerAscii upperAscii trim", "<text>.@()"),
  ],
  numbers: [
    ...["[<number>, <number>]", "(<numbers> + <numbers>)", "<numbers>.filter(i, i < <number>)"],
    ...["<numbers>.map(i, i * <number>)", "<texts>.map(w, w != <text>, size(w))"],
  ],
  texts: ["[<text>, <text>]", "<text>.split(<quote>)", '<text>.split("")', "<object>.map(w, w)"],
  object: ['{"a": <number>, "b": <any>}'],
  time: ["(<time> + <span>)", "(<time> - <span>)", "timestamp(<time>)"],
  span: ["(<time> - <time>)", "(<span> + <span>)", "(<span> - <span>)"],
  any: [
    ...each("bool number text numbers texts object time span", "dyn(<@>)"),
    ...["[<any>, <any>]", "(<any> + <any>)", "(<any> - <any>)", "dyn(<any>)[<any>]"],
  ],
};

export function conditions(seed, count) {
  const dice = fc.infiniteStream(fc.noBias(fc.nat()));
  const [rolls] = fc.sample(dice, { seed, numRuns: 1 });
  const roll = (sides) => rolls.next().value % sides;
  const write = (wanted, depth, isRoot = false) => {
    const kind = !isRoot && wanted in BRANCHES && roll(25) === 0 ? "any" : wanted;
    const forms = ((isRoot || (depth > 0 && roll(3) > 0)) && BRANCHES[kind]) || LEAVES[kind];
    return forms[roll(forms.length)].replace(/<([a-z]+)>/g, (_, inner) => write(inner, depth - 1));
  };
  return Array.from({ length: count }, () => write("bool", 1 + roll(3), true));
}
