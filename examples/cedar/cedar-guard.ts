// A guard that asks Cedar. Approvals, limits, halts and receipts work around it as around any other.
import { hash } from "node:crypto";
import {
  type Context,
  preparsePolicySet,
  statefulIsAuthorized,
} from "@cedar-policy/cedar-wasm/nodejs";
import { deny, type Guard } from "toolwarden";

/** Takes Cedar policies by id. They see a `User`, their `Role`s, the tool as an `Action`, and `context.args`. */
export function cedar(staticPolicies: Record<string, string>): Guard {
  const source = JSON.stringify(staticPolicies);
  const policy = hash("sha256", source);
  const parsed = preparsePolicySet(policy, { staticPolicies });
  if (parsed.type === "failure")
    throw new Error(`Cedar refused the policies: ${parsed.errors[0]?.message}`);

  return {
    name: "cedar",
    check({ principal, tool, args }) {
      if (!principal) return deny("Cedar needs a principal");
      // Cedar reads these keys as entities and extension calls, and a model chooses the arguments.
      if (/"__(entity|extn|expr)":/.test(JSON.stringify(args)))
        return deny("The arguments hold a key that Cedar reserves");
      const user = { type: "User", id: principal.id };
      const parents = (principal.roles ?? []).map((id) => ({ type: "Role", id }));
      const answer = statefulIsAuthorized({
        preparsedPolicySetId: policy,
        principal: user,
        action: { type: "Action", id: tool },
        resource: { type: "Tool", id: tool },
        context: { args } as Context,
        entities: [{ uid: user, attrs: {}, parents }],
      });
      // Cedar's own messages may quote an argument.
      if (answer.type === "failure")
        return deny("Cedar cannot read the arguments: it has no fractions and no null");

      const { decision, diagnostics } = answer.response;
      // Cedar skips a policy that fails, so a missing field would be a way around a forbid.
      const failed = diagnostics.errors.map(({ policyId }) => policyId);
      if (failed.length > 0)
        return { ...deny("A Cedar policy cannot be evaluated"), rules: failed, policy, source };
      const grounds = { rules: diagnostics.reason, policy, source };
      return decision === "allow"
        ? { effect: "allow", ...grounds }
        : { ...deny("Cedar does not permit it"), ...grounds };
    },
  };
}
