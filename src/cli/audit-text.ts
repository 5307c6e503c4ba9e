// Receipts as a person reads them. Nothing is shortened, and no value can start a line of its own.
import type { Step, Story } from "../audit/story.ts";
import type { Receipt, VerdictRecord } from "../log/receipt.ts";
import { count, table } from "./output.ts";

const STATES = {
  erased: "erased",
  altered: "ALTERED: they are not the ones that were signed. Run `toolwarden audit verify`",
};

/** What happened, in a word. */
export function eventOf(receipt: Receipt): string {
  if (receipt.kind === "decision") return receipt.effect;
  if (receipt.kind === "outcome") return receipt.status;
  return receipt.kind === "vote" ? receipt.vote : receipt.kind;
}

/** What a list has room for. */
export function gistOf(receipt: Receipt): string {
  switch (receipt.kind) {
    case "decision": {
      const rules = receipt.verdicts
        .filter(({ effect }) => effect === receipt.effect)
        .flatMap((verdict) => verdict.rules ?? verdict.guard);
      return receipt.failure ?? rules.join(", ");
    }
    case "outcome":
      return receipt.reference ?? receipt.code ?? "";
    case "vote":
      return `by ${receipt.approver}`;
    case "halt":
    case "resume":
      return JSON.stringify(receipt.scope);
    case "erasure":
      return count(receipt.erased?.length ?? 0, "receipt");
    default:
      return "";
  }
}

export function describeStory({ steps, use, outcome }: Story): string[] {
  const lines = steps.flatMap((step) => ["", ...describeStep(step)]).slice(1);
  if (use && !outcome) {
    lines.push(
      "",
      "No outcome is recorded: the tool is still running, or its process ended first.",
    );
  }
  return lines;
}

export function describeStep({ index, receipt, details, state }: Step): string[] {
  const { v: _v, kind, time, details: _digest, ...fields } = receipt;
  const { salt: _salt, principal, request, ...data } = details ?? {};
  const rows = Object.entries(fields).flatMap(([name, value]) =>
    name === "verdicts"
      ? (value as unknown as VerdictRecord[]).map((verdict) => [
          "verdict",
          describeVerdict(verdict),
        ])
      : [[name, typeof value === "string" ? value : JSON.stringify(value)]],
  );
  // A receipt has fields of its own called principal and request.
  for (const [name, value] of Object.entries({
    person: principal,
    "asked for": request,
    ...data,
  })) {
    if (value !== undefined) rows.push([name, JSON.stringify(value)]);
  }
  if (state === "erased" || state === "altered") rows.push(["details", STATES[state]]);
  const title = table([[`Receipt ${index}`, String(time), String(kind)]]);
  return [...title, ...table(rows).map((line) => `  ${line}`)];
}

function describeVerdict({ guard, effect, rules, ...more }: VerdictRecord): string {
  const rest = Object.keys(more).length > 0 ? ` ${JSON.stringify(more)}` : "";
  return `${guard}: ${effect}${rules ? ` by ${rules.join(", ")}` : ""}${rest}`;
}
