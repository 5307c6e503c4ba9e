// A policy's own names: constants, lists and business hours.
import type { ASTNode } from "@marcbachmann/cel-js";
import * as z from "zod";
import { zoneOffset } from "../gate/time.ts";
import { parse } from "./cel/expression.ts";
import { ConditionError, descendants } from "./cel/syntax.ts";

const DAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"] as const;
const SECTIONS = ["constants", "lists", "hours"] as const;

const name = z.string().regex(/^[A-Za-z]\w*$/);
const named = <T extends z.ZodType>(value: T): z.ZodExactOptional<z.ZodRecord<z.ZodString, T>> =>
  z
    .record(name, value, {
      error: ({ code }) =>
        code === "invalid_key" ? "must be a name of letters, digits and _" : undefined,
    })
    .exactOptional();

const number = z
  .number()
  .refine((value) => Math.abs(value) <= Number.MAX_SAFE_INTEGER, "is too long. Put it in quotes");
const time = z
  .string()
  .regex(/^(([01]\d|2[0-3]):[0-5]\d|24:00)$/, 'must be a time such as "09:00"');

function isZone(zone: string): boolean {
  try {
    return Number.isFinite(zoneOffset(0, zone));
  } catch {
    return false;
  }
}

const hours = z
  .strictObject({
    zone: z.string().refine(isZone, "must be a time zone such as Europe/Berlin"),
    days: z.array(z.enum(DAYS, `must be one of ${DAYS.join(", ")}`)).min(1, "is an empty list"),
    from: time,
    to: time,
    except: z.array(z.iso.date('must be a date such as "2030-12-25"')).exactOptional(),
  })
  .refine(({ from, to }) => from < to, {
    path: ["to"],
    error: 'must be after "from". For a night, name the day and put ! before it',
  });

export const nameSections = {
  constants: named(
    z.union([z.string(), number, z.boolean()], "must be text, a number or a boolean"),
  ),
  lists: named(
    z.union([z.array(z.string()), z.array(number)], "must be a list of text, or a list of numbers"),
  ),
  hours: named(hours),
};

type Names = z.output<z.ZodObject<typeof nameSections>>;

/** The `name` of `section.name`. */
export function nameAt(node: ASTNode, section: string): string | undefined {
  if (node.op !== ".") return undefined;
  const [base, key] = node.args;
  return base.op === "id" && base.args === section ? key : undefined;
}

export function lookUp<T>(section: string, values: Record<string, T>, key: string): T {
  if (Object.hasOwn(values, key)) return values[key] as T;
  const known = Object.keys(values).join(", ");
  const mend = known ? `It has ${known}` : "Declare it there";
  throw new ConditionError(`"${section}" has no ${JSON.stringify(key)}. ${mend}`);
}

/**
 * Writes constants and hours out as plain CEL, so that they are checked as literals are. Lists too,
 * for a condition that is kept with a request and evaluated with no policy at hand.
 */
export function spellOut(source: string, names: Names, withLists: boolean): string {
  if (!SECTIONS.some((section) => source.includes(section))) return source;
  const spell = {
    constants: (key: string) => literalOf(lookUp("constants", names.constants ?? {}, key)),
    lists: (key: string) => `[${lookUp("lists", names.lists ?? {}, key).map(literalOf)}]`,
    hours: (key: string) => conditionFor(lookUp("hours", names.hours ?? {}, key)),
  };
  let text = source;
  for (const node of descendants(parse(source)).sort((a, b) => b.start - a.start)) {
    const item = node.op === "rcall" && node.args[2].length > 1 ? node.args[2][0] : undefined;
    for (const section of SECTIONS) {
      if (item?.op === "id" && item.args === section)
        throw new ConditionError(`"${section}" is taken. Give the loop's item another name`);
      const key = section === "lists" && !withLists ? undefined : nameAt(node, section);
      if (key) text = text.slice(0, node.start) + spell[section](key) + text.slice(node.end);
    }
  }
  return text;
}

function literalOf(value: string | number | boolean): string {
  return JSON.stringify(value);
}

function conditionFor({ zone, days, from, to, except }: z.output<typeof hours>): string {
  const part = (unit: string): string => `now.get${unit}(${literalOf(zone)})`;
  const minute = `${part("Hours")} * 60 + ${part("Minutes")}`;
  const minuteOf = (text: string): number => Number(text.slice(0, 2)) * 60 + Number(text.slice(3));
  const tests = [
    `${part("DayOfWeek")} in [${days.map((day) => DAYS.indexOf(day))}]`,
    `${minute} >= ${minuteOf(from)}`,
    `${minute} < ${minuteOf(to)}`,
  ];
  if (except?.length) {
    const date = `${part("FullYear")} * 10000 + (${part("Month")} + 1) * 100 + ${part("Date")}`;
    tests.push(`!(${date} in [${except.map((day) => Number(day.replaceAll("-", "")))}])`);
  }
  return `(${tests.join(" && ")})`;
}
