import type { Call } from "../gate/call.ts";
import type { Guard, View } from "../gate/guard.ts";
import type { Limit } from "../gate/limits/charge.ts";
import type { Verdict } from "../gate/verdict.ts";
import { CompiledPolicy } from "../policy/compile.ts";
import type { PolicyDocument } from "../policy/document.ts";
import { readPolicyFile } from "../policy/file.ts";
import { judge, limitsOf } from "../policy/judge.ts";

export interface PolicyGuard extends Guard {
  /** The digest that receipts carry. */
  readonly digest: string;
  /** Works without a gate too. */
  check(call: Call, view?: View): Verdict;
  limits(call: Partial<Call>, now: number): Limit[];
}

/** A guard from a policy document. Throws a `PolicyError` if any part of it is unusable. */
export function policy(document: PolicyDocument): PolicyGuard {
  return guardFor(new CompiledPolicy(document));
}

/** A guard from a YAML or JSON file. */
export async function loadPolicy(path: string): Promise<PolicyGuard> {
  const { document, origin } = await readPolicyFile(path);
  return guardFor(new CompiledPolicy(document, origin));
}

function guardFor(compiled: CompiledPolicy): PolicyGuard {
  return {
    name: "policy",
    digest: compiled.digest,
    bind: ({ name, schema }) => compiled.bind(name, schema),
    check: (call, view) => judge(compiled, call, view?.now ?? Date.now()),
    limits: (call, now) => limitsOf(compiled, call, now),
  };
}
