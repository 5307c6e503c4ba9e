import { isGateError } from "../gate/errors.ts";
import { StoreError } from "../gate/store.ts";
import { Damage } from "../log/checker.ts";

/** For whoever runs the console. Another's message may quote a token, so only its code is named. */
export function warn(what: string, cause: unknown): void {
  const { error, code, name } = (cause ?? {}) as Record<string, unknown>;
  const why =
    isGateError(cause) || cause instanceof StoreError || cause instanceof Damage
      ? cause.message
      : [error, code, name].find((each) => typeof each === "string" && /^\w{1,64}$/.test(each));
  const warning = new Error(`${what}: ${why ?? "see the cause"}`, { cause });
  process.emitWarning(Object.assign(warning, { name: "ToolwardenWarning" }));
}
