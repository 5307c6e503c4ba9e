import { existsSync } from "node:fs";
import type { Guard } from "../gate/guard.ts";
import type { CompiledPolicy } from "../policy/compile.ts";
import type { Origin } from "../policy/error.ts";

export interface OpenedPolicy {
  policy: CompiledPolicy;
  guard: Guard;
  origin: Origin;
}

/** The policy language is loaded only by the commands that need it. */
export async function openPolicy(file: string): Promise<OpenedPolicy> {
  if (!existsSync(file)) throw new Error(`${file}: there is no such file`);
  const { CompiledPolicy } = await import("../policy/compile.ts");
  const { readPolicyFile } = await import("../policy/file.ts");
  const { guardFor } = await import("../guards/policy.ts");
  const { document, origin } = await readPolicyFile(file);
  const policy = new CompiledPolicy(document, origin);
  return { policy, guard: guardFor(policy), origin };
}
