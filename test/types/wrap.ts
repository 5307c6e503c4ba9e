// Checked by `npm run typecheck`, never run.
import { type RunContext, tool } from "@openai/agents";
import { type Call, findToolwardenError, guard, isGateError, policy } from "toolwarden";
import { toolErrorFunction } from "toolwarden/openai-agents";
import { expectTypeOf } from "vitest";
import { z } from "zod";

const gate = guard([policy({ version: 1, rules: [] })], {
  identify: (run: RunContext<{ user: string }>) => ({ principal: { id: run.context.user } }),
  facts: { refund: ({ args }: Call<{ orderId: string }>) => args.orderId },
  onDecision(decision) {
    if (decision.effect === "deny") expectTypeOf(decision.reason).toEqualTypeOf<string>();
  },
});

const parameters = z.object({ amount: z.number() });
tool({
  name: "pay",
  description: "Pays",
  parameters,
  errorFunction: toolErrorFunction,
  execute: gate.wrap(
    async (input) => {
      expectTypeOf(input).toEqualTypeOf<{ amount: number }>();
      return { id: "ledger-1" };
    },
    { tool: "pay", schema: parameters, reference: (result) => result.id },
  ),
});

const double = gate.wrap((input: { n: number }) => input.n * 2, { tool: "double" });
expectTypeOf(double).toEqualTypeOf<(input: { n: number }) => Promise<number>>();
// @ts-expect-error The input keeps its type.
double({ n: "1" });

const error = findToolwardenError(undefined);
if (isGateError(error) && error.code === "TOOL_DENIED")
  expectTypeOf(error.decision.tool).toBeString();
