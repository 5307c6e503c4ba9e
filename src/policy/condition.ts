// A CEL expression at its place in a policy: which variables it has, and how it must fit a tool.
import type { Call } from "../gate/call.ts";
import type { JsonSchema } from "../gate/schema.ts";
import { compile, type Expression, type Scope } from "./cel/expression.ts";
import { newAccount } from "./cel/meter.ts";
import type { FieldPath } from "./cel/reads.ts";
import { Unevaluable, type Wanted } from "./cel/values.ts";
import type { ValidDocument } from "./document.ts";
import type { Place, Problems } from "./error.ts";
import { misfit } from "./fields.ts";
import { spellOut } from "./names.ts";
import { dialectOf } from "./session/dialect.ts";
import type { Recall } from "./session/recall.ts";
import { codePointOf } from "./slips.ts";
import { ToolIndex, type ToolSet } from "./tool-set.ts";

const STRING = { type: "string" };
const PERSON = {
  type: "object",
  properties: { id: STRING, roles: { type: "array", items: STRING } },
  additionalProperties: true,
};

const CALL_VARIABLES: Record<string, JsonSchema> = {
  args: {},
  facts: {},
  principal: PERSON,
  tenant: STRING,
  agent: STRING,
  tool: STRING,
  session: STRING,
  now: { type: "timestamp" },
};

export const APPROVER_VARIABLES: Record<string, JsonSchema> = {
  ...CALL_VARIABLES,
  approver: PERSON,
};

// A result arrives outside any decision, so there is no `now`.
const { now: _, ...TIMELESS } = CALL_VARIABLES;
export const RESULT_VARIABLES: Record<string, JsonSchema> = { ...TIMELESS, result: {} };

/** `tool` is the call's name as rules spell it. */
export function scopeOf(
  call: Partial<Call>,
  tool: string | undefined,
  now: number,
  recall?: Recall,
): Scope {
  const { args, facts, principal, tenant, agent, session } = call;
  return {
    args,
    facts,
    principal,
    tenant,
    agent,
    tool,
    session,
    now,
    recall,
    account: newAccount(),
  };
}

/** Compiles a policy's expressions, and checks them again whenever a tool's schema becomes known. */
export class Conditions {
  readonly #all = new ToolIndex<{
    expression: Expression;
    place: Place;
    tools: ToolSet;
    lacking: Map<string, Set<string>>;
  }>();

  /** Whether any expression reads the session. */
  readsSession = false;

  constructor(
    private readonly problems: Problems,
    private readonly document: ValidDocument,
  ) {}

  add(
    source: string,
    place: Place,
    tools: ToolSet,
    kind: Wanted,
    variables = CALL_VARIABLES,
  ): Expression {
    let expression: Expression;
    try {
      const isForApprover = variables === APPROVER_VARIABLES;
      const plain = spellOut(source, this.document, isForApprover);
      const dialect = dialectOf(this.document, variables === CALL_VARIABLES);
      expression = compile(plain, Object.keys(variables), kind, dialect);
      this.readsSession ||= expression.readsSession === true;
    } catch (error) {
      const key = place.slice(2).filter((step) => typeof step === "string");
      const message = lowerFirst((error as Error).message).replace(
        /(?<=^unexpected character: )[^ -~]$/u,
        (odd) =>
          `${codePointOf(odd)}. Use plain spaces and straight quotes, and put other text in quotes`,
      );
      this.problems.add(place, `in "${key.join(".")}", ${message}`);
      // Loading goes on only to find the other problems.
      return { source, uses: [], evaluate: () => new Unevaluable("it is not valid CEL") };
    }
    for (const use of expression.uses) {
      const found = misfit(use, variables[String(use.path[0])] ?? {});
      if (found) this.problems.add(place, found.message);
    }
    this.#all.add({ expression, place, tools, lacking: new Map() });
    return expression;
  }

  fit(tool: string, schema: JsonSchema): void {
    for (const { expression, place, tools, lacking } of this.#all.about(tool)) {
      const tested = expression.uses
        .filter(({ kind }) => kind === "presence")
        .map(({ path }) => keyOf(path));
      for (const use of expression.uses) {
        const found = use.path[0] === "args" ? misfit(use, schema) : undefined;
        if (!found) continue;
        // A rule for several tools may test with has() for a field that only some of them have.
        const field = found.absent && keyOf(found.absent);
        if (field && tested.includes(field)) {
          lacking.set(field, (lacking.get(field) ?? new Set<string>()).add(tool));
          if (!tools.isWithin(lacking.get(field))) continue;
        }
        const mend =
          field && !tools.isWithin(new Set([tool]))
            ? ". Narrow the rule, or test for the field with has()"
            : "";
        this.problems.add(place, `for the tool "${tool}", ${found.message}${mend}`);
      }
    }
  }
}

function keyOf(path: FieldPath): string {
  return JSON.stringify(path);
}

function lowerFirst(message: string): string {
  return message.replace(/^[A-Z](?=[a-z])/, (letter) => letter.toLowerCase());
}
