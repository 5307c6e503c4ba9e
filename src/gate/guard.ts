import type { OutcomeReceipt } from "../log/receipt.ts";
import type { Call } from "./call.ts";
import type { Token } from "./credential.ts";
import type { Limit } from "./limits/charge.ts";
import type { JsonSchema } from "./schema.ts";
import type { Session } from "./sessions/visit.ts";
import type { Verdict } from "./verdict.ts";

/** What a guard may see beside the call. */
export interface View {
  /** True when nothing will be recorded and no tool will run. */
  readonly preview: boolean;
  /** When the call arrived, in epoch milliseconds. */
  readonly now: number;
  /** The token that the call will send, if any. A guard that reads it is asked again on a retry. */
  token(): Promise<Token | undefined>;
  /** False at first. A guard that reads it is asked again, with true, once an approval is ready. */
  readonly approved: boolean;
  /** Undefined for a call with no session. A guard is asked again if what it read has changed. */
  session(): Promise<Session | undefined>;
  /** Waits for a person. The gate's timeout stands still meanwhile; the abort signal does not. */
  untimed<T>(answer: PromiseLike<T>): Promise<T>;
}

/** What became of a call that the gate allowed. */
export interface Outcome {
  status: OutcomeReceipt["status"];
  result?: unknown;
  error?: unknown;
}

/** What a guard knows of a tool that the adapter may not. */
export interface ToolNotes {
  /** Used when the adapter supplies no schema. */
  schema?: JsonSchema;
  /** Names of fields to mask. */
  secrets?: readonly string[];
}

/** One check. It only reads: whatever must change is named in its verdict. */
export interface Guard {
  name: string;
  check(call: Call, view: View): Verdict | Promise<Verdict>;
  /** Runs when a tool is bound to the gate. Throw to refuse the tool. */
  bind?(tool: { name: string; schema?: JsonSchema }): ToolNotes | undefined;
  /** When this changes, as on a reload, `bind` runs again for each tool before its next call. */
  readonly revision?: string;
  /** False for a guard that only observes. A gate needs one that enforces. */
  readonly enforces?: boolean;
  /** The values that a result vouches for in its session, if the verdict had `remember`. */
  vouch?(call: Call, result: unknown): readonly string[];
  /** Answer false to spare a tool that it never asks about the preview before a framework's pause. */
  mayAsk?(tool: string): boolean;
  /** The limits that it would charge for such a call, so that users can read what is left. */
  limits?(call: Partial<Call>, now: number): Limit[];
  /** Runs just before an allowed tool starts, and is not awaited. Throw to stop the call. */
  start?(call: Call): void;
  /** Runs once for a call that this guard did not deny, when its fate is known. Errors are ignored. */
  settle?(call: Call, outcome: Outcome): unknown;
}
