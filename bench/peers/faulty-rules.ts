// Probes of one deny rule that cannot be evaluated as it was meant.
import * as cedarWasm from "@cedar-policy/cedar-wasm/nodejs";
import { policy } from "../calls.ts";
import { abilityOf, cedarSetOf, cedarText, enforcerOf, engineOf } from "./engines.ts";

export type Cells = Record<string, () => unknown>;
export type Args = Record<string, string | number>;

export const principal = { id: "teller-1" };
export const allowAll = { id: "all", allow: "pay" };
const word = (isAllowed: boolean): string => (isAllowed ? "ALLOWS" : "denies");

/** Everything is allowed, but for one deny rule. */
export function denying(field: string, operator: string, args: Args): Cells {
  const when = (prefix: string): string => `${prefix}${field} ${operator} 9000`;
  return {
    toolwarden() {
      const rules = [allowAll, { id: "ceiling", deny: "pay", when: when("args.") }];
      return word(policy({ version: 1, rules }).check({ tool: "pay", args }).effect === "allow");
    },
    async casbin() {
      const enforcer = await enforcerOf({ deny: [when("r.args.")], allow: ["true"] });
      return word(enforcer.enforceSync(principal, args));
    },
    Cedar() {
      const { decision, diagnostics } = cedarSetOf("pay", {
        deny: [when("context.")],
        allow: ["true"],
      })(principal.id, args);
      return (
        word(decision === "allow") +
        (diagnostics.errors.length > 0 ? ", and lists an error in its diagnostics" : "")
      );
    },
    Microsoft: () =>
      word(
        engineOf({ deny: [when("")], allow: [undefined] }).evaluatePolicy(principal.id, args)
          .allowed,
      ),
    CASL() {
      const deny = [{ [field]: { [operator === ">" ? "$gt" : "$tg"]: 9000 } }];
      return word(abilityOf([["pay", { deny, allow: [undefined] }]]).can("pay", args));
    },
  };
}

export function withSchemas(field: string): Cells {
  return {
    "toolwarden, with schema"() {
      const pay = { type: "object", properties: { amount: { type: "integer" } } };
      policy({
        version: 1,
        tools: { pay },
        rules: [{ id: "ceiling", deny: "pay", when: `args.${field} > 9000` }],
      });
      return "loads";
    },
    "Cedar, validate()"() {
      const answer = cedarWasm.validate({
        schema:
          "entity User, Tool; action pay appliesTo { principal: User, resource: Tool, context: { amount: Long } };",
        policies: { staticPolicies: cedarText({ deny: [`context.${field} > 9000`], allow: [] }) },
      });
      if (answer.type === "failure") throw new Error(answer.errors[0]?.message);
      return answer.validationErrors[0]?.error.message ?? "passes";
    },
  };
}
