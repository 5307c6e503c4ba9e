// What can be said of a policy before any call.
import type { CompiledPolicy } from "./compile.ts";

/** False only if every call to the tool is denied, whoever makes it and with whatever arguments. */
export function couldAllow(policy: CompiledPolicy, tool: string): boolean {
  const { allow, deny } = policy.rulesFor(tool);
  return allow.length > 0 && deny.every(({ when }) => when !== undefined);
}

export function needsStore({ rules, limits }: CompiledPolicy): boolean {
  return (
    limits.length > 0 || rules.some(({ effect, when }) => effect === "ask" || when?.readsSession)
  );
}
