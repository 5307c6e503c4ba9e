// The shape of a policy file.
import * as z from "zod";
import { MAX_ID_LENGTH } from "../gate/ids.ts";
import { looseName } from "../gate/tool-name.ts";
import { type Problems, valueAt } from "./error.ts";

export const POLICY_VERSION = 1;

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
const toolPatterns = z.union([toolPattern, z.array(toolPattern).min(1, "is an empty list")], {
  error: "must be a tool's name, a glob, or a list of them",
});

const EFFECTS = ["allow", "deny"] as const;

const rule = z
  .strictObject({
    id,
    allow: toolPatterns.optional(),
    deny: toolPatterns.optional(),
    // A condition that a program failed to fill in must not leave the rule unconditional.
    when: text.exactOptional(),
    reason: text.optional(),
  })
  .refine((fields) => EFFECTS.filter((effect) => fields[effect] !== undefined).length === 1, {
    error: `needs exactly one of ${EFFECTS.join(", ")}`,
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
  rules: z.array(rule),
});

export type RuleDocument = z.output<typeof rule>;
export type ValidDocument = z.output<typeof documentSchema>;

/** A policy as an object: the same shape as the YAML or JSON file. */
export interface PolicyDocument extends Omit<ValidDocument, "version" | "tools"> {
  /** Always 1. Typed as a number so that a document kept in a variable fits. */
  version: number;
  tools?: Record<string, Record<string, unknown>>;
}

export function parseDocument(document: unknown, problems: Problems): ValidDocument {
  const { data, error } = documentSchema.safeParse(document);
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
  return data as ValidDocument;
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
