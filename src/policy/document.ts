// The shape of a policy file.
import * as z from "zod";
import { faultInTerms, MAX_QUORUM, type Terms } from "../gate/approvals/terms.ts";
import { MAX_ID_LENGTH } from "../gate/ids.ts";
import { isAmount } from "../gate/limits/charge.ts";
import { faultInWindow, PERIODS, type Window } from "../gate/limits/window.ts";
import { DURATION } from "../gate/time.ts";
import { looseName } from "../gate/tool-name.ts";
import { isRecord } from "../log/json.ts";
import { casesSchema } from "./case-document.ts";
import { type Problems, valueAt } from "./error.ts";
import { nameSections } from "./names.ts";

const POLICY_VERSION = 1;

const text = z.string().regex(/\S/, "is empty. Fill it in or remove it");
const id = text.max(MAX_ID_LENGTH);

// Anything else would be respelt into a name that matches no tool, and the rule would never fire.
const toolPattern = id
  .regex(
    /^(handoff:.+|[^\s,;|?![\]{}()^$\\"'`‘’“”]*)$/,
    "must be one tool's name, or a glob with *. Write several as a list: [transfer, refund]",
  )
  .refine((pattern) => pattern === "*" || looseName(pattern) !== "*", {
    error: 'would match every tool. Name the tools, or write "*" if that is meant',
  });
export const toolPatterns = z.union(
  [toolPattern, z.array(toolPattern).min(1, "is an empty list")],
  {
    error: "must be a tool's name, a glob, or a list of them",
  },
);

/** What the JSON Schema says of a value whose check is our own. */
type Shape = z.core.JSONSchemaMeta;
const duration: Shape = { type: "string", pattern: DURATION.source };

/** A value that the gate's own validator accepts. Its fault starts with the key, which is dropped. */
function checked<T>(shape: Shape, faultIn: (value: unknown) => string | undefined): z.ZodType<T> {
  return z
    .custom<T>((value) => value !== undefined && faultIn(value) === undefined, {
      error: ({ input }) => faultIn(input)?.replace(/^\w+ (?=must)/, ""),
      abort: false,
    })
    .meta(shape);
}

function term<Key extends keyof Terms>(
  key: Key,
  shape: Shape,
): z.ZodExactOptional<z.ZodType<NonNullable<Terms[Key]>>> {
  return checked<NonNullable<Terms[Key]>>(shape, (value) =>
    faultInTerms({ [key]: value }),
  ).exactOptional();
}

const approvers = z.strictObject({
  roles: term("roles", { type: "array", items: { type: "string" }, minItems: 1 }),
  quorum: term("quorum", { type: "integer", minimum: 1, maximum: MAX_QUORUM }),
  expiresIn: term("expiresIn", duration),
  when: term("when", { type: "string" }),
  anyTenant: term("anyTenant", { type: "boolean" }),
});

const EFFECTS = ["allow", "ask", "deny"] as const;

const rule = z
  .strictObject({
    id,
    allow: toolPatterns.optional(),
    ask: toolPatterns.optional(),
    deny: toolPatterns.optional(),
    // A condition that a program failed to fill in must not leave the rule unconditional.
    when: text.exactOptional(),
    reason: text.optional(),
    approvers: approvers.exactOptional(),
  })
  .refine((fields) => EFFECTS.filter((effect) => fields[effect] !== undefined).length === 1, {
    error: `needs exactly one of ${EFFECTS.join(", ")}`,
  })
  .refine((fields) => fields.approvers === undefined || fields.ask !== undefined, {
    path: ["approvers"],
    error: "belongs on an ask rule. Add one for these tools, and move it there",
  })
  .meta({ oneOf: EFFECTS.map((effect) => ({ required: [effect] })) });

function faultInWindowKey(window: unknown): string | undefined {
  const period = PERIODS.find((name) => name === window);
  if (period) {
    return `needs a time zone for a ${period} of the calendar. Write { calendar: ${period}, zone: UTC }, or a duration that slides, such as 24h`;
  }
  if (!isRecord(window)) return faultInWindow(window);
  const { calendar, zone, ...rest } = window;
  if (Object.keys(rest).length > 0 || typeof zone !== "string") {
    return "must have a calendar and a zone, and no other key, as in { calendar: day, zone: UTC }";
  }
  const fault = faultInWindow({ calendar, zone });
  return fault && `is unusable: ${fault}`;
}

const calendarWindow: Shape = {
  type: "object",
  properties: { calendar: { enum: PERIODS }, zone: { type: "string" } },
  required: ["calendar", "zone"],
  additionalProperties: false,
};

const limit = z.strictObject({
  id,
  tools: toolPatterns,
  when: text.exactOptional(),
  sum: text.exactOptional(),
  max: checked<number | string>(
    { anyOf: [{ type: "number", minimum: 0 }, { type: "string" }] },
    (max) =>
      typeof max === "string" || (typeof max === "number" && isAmount(max))
        ? undefined
        : "must be a number that is not below zero, or CEL that gives one",
  ),
  per: z
    .union([text, z.array(text).min(1, "is an empty list")], {
      error: "must be CEL, such as principal.id, or a list of such",
    })
    .exactOptional(),
  window: checked<Window>({ anyOf: [duration, calendarWindow] }, faultInWindowKey),
});

const documentSchema = z.strictObject({
  version: z.literal(POLICY_VERSION, {
    error: ({ input }) =>
      typeof input === "number" && input > POLICY_VERSION
        ? `is ${input}, and this release reads version ${POLICY_VERSION}. Upgrade toolwarden`
        : `must be the number ${POLICY_VERSION}`,
  }),
  tools: z.record(z.string(), z.record(z.string(), z.json())).optional(),
  secrets: z.array(text).optional(),
  ...nameSections,
  labels: z.record(id, toolPatterns).exactOptional(),
  trust: z.array(z.strictObject({ from: toolPatterns, values: text })).exactOptional(),
  rules: z.array(rule),
  limits: z.array(limit).exactOptional(),
  tests: casesSchema.exactOptional(),
});

export type RuleDocument = z.output<typeof rule>;
export type LimitDocument = z.output<typeof limit>;
export type ValidDocument = z.output<typeof documentSchema>;

/** A policy as an object: the same shape as the YAML or JSON file. */
export interface PolicyDocument extends Omit<ValidDocument, "version" | "tools"> {
  /** Always 1. Typed as a number so that a document kept in a variable fits. */
  version: number;
  tools?: Record<string, Record<string, unknown>>;
}

export function parseDocument(document: unknown, problems: Problems): ValidDocument {
  return parseWith(documentSchema, document, problems);
}

/** For editors. It knows the file's shape, and nothing of CEL. */
export function jsonSchemaOfPolicy(): Record<string, unknown> {
  const options = { target: "draft-7", io: "input", unrepresentable: "any" } as const;
  return { title: "toolwarden policy", ...z.toJSONSchema(documentSchema, options) };
}

export function parseWith<T>(schema: z.ZodType<T>, document: unknown, problems: Problems): T {
  const { data, error } = schema.safeParse(document);
  for (const issue of error?.issues ?? []) {
    if (issue.code === "unrecognized_keys") {
      for (const key of issue.keys) {
        problems.add(
          [...issue.path, key],
          `unknown key ${JSON.stringify(key)}. Check its spelling and indentation`,
        );
      }
    } else {
      problems.add(issue.path, describe(issue, valueAt(document, issue.path)));
    }
  }
  problems.raise();
  return data as T;
}

const EXPECTED: Record<string, string> = {
  string: "text. Put it in quotes",
  array: "a list",
  object: "a set of keys and values",
  record: "a set of keys and values",
};

function describe(issue: z.core.$ZodIssue, value: unknown): string {
  const key = issue.path.findLast((step) => typeof step === "string");
  const isItem = typeof issue.path.at(-1) === "number";
  const subject = key === undefined ? "the policy" : `${isItem ? "an item of " : ""}"${key}"`;
  if (value === undefined) return `${subject} is missing`;
  if (value === null) return `${subject} is empty. Fill it in or remove it`;
  if (issue.code !== "invalid_type") return `${subject} ${issue.message}`;
  return `${subject} must be ${EXPECTED[issue.expected] ?? `a ${issue.expected}`}`;
}
