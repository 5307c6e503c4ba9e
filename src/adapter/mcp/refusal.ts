// What a client is told of a call that did not run, and what the gate is told of one that did.
import type { ApprovalRef } from "../../gate/approvals/view.ts";
import { type GateError, isGateError } from "../../gate/errors.ts";
import type { Outcome } from "../../gate/guard.ts";
import { isRecord } from "../../log/json.ts";

export interface RefusalOptions {
  /** With `denials`, the model reads a denial's reason, which may name a rule. */
  readonly tellModel?: { readonly denials?: boolean };
  /** Where the console is served. A call that waits links to its request there. */
  readonly consoleUrl?: string;
}

/** For the client's own code, under `_meta["toolwarden/refusal"]`. */
export interface Refusal {
  code: GateError["code"];
  receipt?: string;
  retryAt?: string;
  approval?: ApprovalRef & { url?: string };
}

export interface ErrorResult {
  isError: true;
  content: { type: "text"; text: string }[];
  _meta: Record<string, Refusal>;
}

/** Tasks outlive their request, so the gate would never learn their outcome. */
export const NO_TASKS = "toolwarden does not run a tool as a task. Call it without params.task";

/** Not in `structuredContent`, which clients hold to the tool's output schema. */
export function errorResult(text: string, refusal: Refusal): ErrorResult {
  return {
    isError: true,
    content: [{ type: "text", text }],
    _meta: { "toolwarden/refusal": refusal },
  };
}

export function refusalResult(error: unknown, options: RefusalOptions): ErrorResult {
  const [text, refusal] = explain(error, options);
  return errorResult(`The tool did not run. ${text}`, refusal);
}

function explain(error: unknown, { tellModel, consoleUrl }: RefusalOptions): [string, Refusal] {
  const known = isGateError(error) ? error : undefined;
  if (known?.code === "APPROVAL_REQUIRED" && known.approval) {
    const { id, status, expiresAt } = known.approval;
    const url = consoleUrl && `${consoleUrl.replace(/\/$/, "")}/requests/${id}`;
    const where = url ? `at ${url}` : `with: toolwarden approvals show ${id}`;
    const next =
      status === "pending"
        ? `is pending until ${expiresAt}. Tell the user, and once it is approved make the same call again. An approver can see it ${where}`
        : `is ${status}. The same call opens a new one.`;
    const receipt = known.decision?.receipt.id;
    return [
      `The call to "${known.decision?.tool}" needs a person's approval. Request ${id} ${next}`,
      { code: known.code, receipt, approval: { id, status, expiresAt, url } },
    ];
  }
  if (known?.code === "TOOL_DENIED") {
    const { tool, receipt, retryAt } = known.decision;
    const what = tellModel?.denials ? known.message : `The call to "${tool}" was denied`;
    const advice = retryAt ? `Do not retry it before ${retryAt}` : "Do not retry it";
    return [
      `${what}. ${advice} or work around it; tell the user.`,
      { code: known.code, receipt: receipt.id, retryAt },
    ];
  }
  const text =
    known?.code === "GUARD_FAILED" && known.failure === "arguments"
      ? `${known.message}. Correct the arguments and call it again.`
      : "The call could not be checked. Tell the user; the server's log says why.";
  return [text, { code: known?.code ?? "GUARD_FAILED" }];
}

/** An MCP tool returns its errors. */
export function outcomeOf(result: unknown): Outcome {
  return isRecord(result) && !result.isError ? { status: "ran", result } : { status: "failed" };
}

export function assertConsoleUrl(url: string | undefined): void {
  if (url === undefined || (/^https?:\/\/[^\s?#@]+$/.test(url) && URL.canParse(url))) return;
  throw new TypeError(
    "The console's URL must be http or https, with no password, query or fragment",
  );
}
