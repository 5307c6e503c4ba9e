import { assertKnownKeys } from "../gate/known-keys.ts";
import type { GateOptions } from "../gate/options.ts";
import type { Store } from "../gate/store.ts";
import type { Signer } from "../log/keys.ts";
import type { Person } from "./context.ts";

export interface ConsoleOptions extends Pick<GateOptions, "trustedKeys" | "onApproval"> {
  store: Store;
  signer: Signer;
  /** The host's own sign-in: who sent this request, or nothing for a stranger. */
  authenticate?(request: Request): Person | undefined | null | Promise<Person | undefined | null>;
  /** Where it is mounted, such as "/console". */
  basePath?: string;
  /** "auditor" by default. */
  auditorRole?: string;
}

export function assertUsable(options: ConsoleOptions): void {
  assertKnownKeys("createConsole()", options, [
    "store",
    "signer",
    "trustedKeys",
    "onApproval",
    "authenticate",
    "basePath",
    "auditorRole",
  ]);
}
