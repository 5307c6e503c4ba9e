// Each peer, set up for speed. Whatever can be done once is done here, outside the timing.
import { createRequire } from "node:module";
import { setFlagsFromString } from "node:v8";
import { createMongoAbility, type MongoAbility, type MongoQuery } from "@casl/ability";
import * as cedarWasm from "@cedar-policy/cedar-wasm/nodejs";
import {
  ConflictResolutionStrategy,
  PolicyEngine,
  type PolicyRule,
} from "@microsoft/agent-governance-sdk";
import type { Enforcer } from "casbin";
import { type Job, toolsOf } from "../workload.ts";
import type { Rules, Translated } from "./rules.ts";

// Node 20 can abort when it deoptimises a function that has a call into Cedar inlined.
setFlagsFromString("--no-turbo-inline-js-wasm-calls");

export type Allows = (job: Job) => boolean;

// Its CommonJS build is faster than its ES module.
export const casbinModule: typeof import("casbin") = createRequire(import.meta.url)("casbin");

/** One matcher holds all of a tool's rules, which is faster than a policy row for each. */
export function enforcerOf({ deny, allow }: Rules<string>): Promise<Enforcer> {
  const any = (conditions: string[]): string => conditions.map((text) => `(${text})`).join(" || ");
  const model = casbinModule.newModel();
  model.addDef("r", "r", "sub, args");
  model.addDef("p", "p", "unused");
  model.addDef("e", "e", "some(where (p.eft == allow))");
  model.addDef("m", "m", `!(${any(deny)}) && (${any(allow)})`);
  return casbinModule.newEnforcer(model);
}

export async function casbin(workload: Translated, rules: number): Promise<Allows> {
  const enforcers = new Map<string, Enforcer>();
  for (const [i, tool] of toolsOf(rules).entries()) {
    enforcers.set(tool, await enforcerOf(workload.casbin(i)));
  }
  return ({ tool, principal, args }) => enforcers.get(tool)?.enforceSync(principal, args) === true;
}

export function cedarText({ deny, allow }: Rules<string>): string {
  const rule = (effect: string) => (when: string) =>
    `${effect} (principal, action, resource) when { ${when} };`;
  return [...deny.map(rule("forbid")), ...allow.map(rule("permit"))].join("\n");
}

/** Parses a tool's rules into a set of their own, in the place of any earlier set for that tool. */
export function cedarSetOf(
  tool: string,
  rules: Rules<string>,
): (id: string, context: cedarWasm.Context) => cedarWasm.Response {
  const parsed = cedarWasm.preparsePolicySet(tool, { staticPolicies: cedarText(rules) });
  if (parsed.type === "failure") throw new Error(parsed.errors[0]?.message);
  const [action, resource] = [
    { type: "Action", id: tool },
    { type: "Tool", id: tool },
  ];
  return (id, context) => {
    const principal = { type: "User", id };
    const answer = cedarWasm.statefulIsAuthorized({
      principal,
      action,
      resource,
      context,
      entities: [],
      preparsedPolicySetId: tool,
    });
    if (answer.type === "failure") throw new Error(answer.errors[0]?.message);
    return answer.response;
  };
}

export function cedar(workload: Translated, rules: number): Allows {
  const sets = new Map(
    toolsOf(rules).map((tool, i) => [tool, cedarSetOf(tool, workload.cedar(i))]),
  );
  return (job) =>
    sets.get(job.tool)?.(job.principal.id, workload.cedarContext(job)).decision === "allow";
}

export function engineOf(rules: Rules<PolicyRule["condition"]>): PolicyEngine {
  const engine = new PolicyEngine([], ConflictResolutionStrategy.DenyOverrides);
  engine.loadPolicy({
    name: "rules",
    rules: (["deny", "allow"] as const).flatMap((ruleAction) =>
      rules[ruleAction].map((condition, i) => ({
        name: `${ruleAction}-${i}`,
        description: ruleAction,
        ruleAction,
        condition,
      })),
    ),
  });
  return engine;
}

/** An engine walks all of its rules on each call, so each tool has its own. */
export function microsoft(workload: Translated, rules: number): Allows {
  const engines = new Map(toolsOf(rules).map((tool, i) => [tool, engineOf(workload.microsoft(i))]));
  return (job) =>
    engines.get(job.tool)?.evaluatePolicy(job.principal.id, workload.microsoftContext(job))
      .allowed === true;
}

export function abilityOf(tools: [string, Rules<MongoQuery | undefined>][]): MongoAbility {
  // The last rule that matches wins.
  const rules = tools.flatMap(([action, { allow, deny }]) => [
    ...allow.map((conditions) => ({ action, subject: "Call", conditions })),
    ...deny.map((conditions) => ({ action, subject: "Call", conditions, inverted: true })),
  ]);
  return createMongoAbility<MongoAbility>(rules, { detectSubjectType: () => "Call" });
}

/** Principals that are alike share an ability, and each keeps theirs. */
export function casl(workload: Translated, rules: number): Allows {
  const shared = new Map<string, MongoAbility>();
  const kept = new Map<object, MongoAbility>();
  const build = (principal: Job["principal"]): MongoAbility => {
    const kind = `${principal.team} ${principal.roles}`;
    const ability =
      shared.get(kind) ??
      abilityOf(toolsOf(rules).map((tool, i) => [tool, workload.casl(i, principal)]));
    shared.set(kind, ability);
    kept.set(principal, ability);
    return ability;
  };
  return ({ tool, args, principal }) => (kept.get(principal) ?? build(principal)).can(tool, args);
}
