// The shape of the `tests` of a policy file.
import * as z from "zod";
import { MAX_ID_LENGTH } from "../gate/ids.ts";
import { A_DURATION, parseDuration } from "../gate/time.ts";

const MAX_CASES = 2000;
const MAX_STEPS = 200;

const id = z.string().regex(/\S/, "is empty. Fill it in or remove it").max(MAX_ID_LENGTH);
const person = z.object({ id, roles: z.array(id).optional() }).catchall(z.json());

/** What a sequence gives all of its steps, unless a step has its own. */
const setting = {
  principal: person.optional(),
  tenant: id.optional(),
  agent: id.optional(),
  session: id.optional(),
  request: z.string().optional(),
  facts: z.json().optional(),
  time: z.iso
    .datetime({
      offset: true,
      error: "must be a time with its offset, such as 2030-01-07T09:00:00Z",
    })
    .refine((time) => !(Date.parse(time) <= 0), "must be after 1970")
    .optional(),
};

export const callSchema = z.strictObject({ ...setting, tool: id, args: z.json().optional() });

const stepFields = z.strictObject({
  ...callSchema.shape,
  expect: z.enum(["allow", "ask", "deny", "error"], { error: "must be allow, ask, deny or error" }),
  rule: id.optional(),
  result: z.json().optional(),
  approve: z.array(person).min(1, "is an empty list").optional(),
  after: z
    .string()
    .refine((text) => parseDuration(text) !== undefined, `must be ${A_DURATION}`)
    .optional(),
});

function checkStep(step: Partial<Step>, context: z.RefinementCtx): void {
  if (step.approve && step.expect !== "ask") {
    refuse(context, "approve", "belongs on a step with expect: ask");
  }
  if (step.after && step.time) refuse(context, "after", "cannot stand beside time. Keep one");
}

function refuse(context: z.RefinementCtx, key: string, message: string): void {
  context.addIssue({ code: "custom", path: [key], message });
}

const testCase = z
  .strictObject({
    name: id,
    ...stepFields.partial().shape,
    steps: z
      .array(stepFields.superRefine(checkStep))
      .min(1, "is an empty list")
      .max(MAX_STEPS, `has over ${MAX_STEPS} steps. Split the case`)
      .optional(),
  })
  .superRefine(({ name: _, steps, ...own }, context) => {
    if (steps) {
      for (const key of Object.keys(own).filter((each) => !(each in setting)))
        refuse(context, key, "belongs in a step, as this case has steps");
      return;
    }
    for (const key of ["tool", "expect"] as const)
      if (!own[key]) refuse(context, key, "is missing");
    checkStep(own, context);
  });

export const casesSchema = z.array(testCase).max(MAX_CASES, `has over ${MAX_CASES} cases`);

export type CallDocument = z.output<typeof callSchema>;
export type Step = z.output<typeof stepFields>;
export type CaseDocument = z.output<typeof testCase>;
