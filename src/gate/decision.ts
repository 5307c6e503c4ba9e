import { randomUUID } from "node:crypto";
import {
  type DecisionReceipt,
  type Effect,
  isoTime,
  RECEIPT_VERSION,
  sealDetails,
  type VerdictRecord,
} from "../log/receipt.ts";
import type { ApprovalRef } from "./approvals/view.ts";
import type { Call } from "./call.ts";
import type { Claim } from "./claim.ts";
import type { Clearance } from "./clear.ts";
import type { HeldToken } from "./credential.ts";
import { detailsOf } from "./details.ts";
import type { GuardError } from "./errors.ts";
import type { Guard } from "./guard.ts";
import type { Visit } from "./sessions/visit.ts";
import type { Tool } from "./tool.ts";
import type { Ask, Deny, Verdict } from "./verdict.ts";

interface Concluded {
  tool: string;
  receipt: DecisionReceipt;
  /** A C2SP tlog-proof, once the receipt is in a log. */
  proof?: string;
  /** The request that the call waits for, or was rejected under. */
  approval?: ApprovalRef;
  /** For a denial that time will lift, when. ISO 8601. */
  retryAt?: string;
}

/** What a gate concluded. Plain JSON, with no arguments in it. */
export type Decision =
  | (Concluded & { effect: "allow"; reason?: undefined })
  | (Concluded & { effect: "deny" | "ask" | "error"; reason: string });

/** A denial that only the commit can give: by a halt, a limit or a rejected approval. */
export interface Refusal extends Pick<VerdictRecord, "guard" | "rules"> {
  reason: string;
  retryAt?: string;
}

/** A call on its way to a decision. Each step of the path adds what it found. */
export class Draft {
  readonly id = randomUUID();
  readonly answers: { guard: Guard; verdict: Verdict }[] = [];
  call: Call;
  /** The snapshot of the caller's own input, before any defaults. */
  sent: unknown;
  /** About how much its arguments, facts and request take. */
  bytes = 0;
  /** What its arguments were parsed with. */
  schema?: Tool["schema"];
  token?: HeldToken;
  /** The id of the trace that the call is in. */
  trace?: string;
  /** The host's key for retries of this call. */
  key?: string;
  /** The guards hear nothing of its fate: it is a preparation, or a second look at a running call. */
  isAside = false;
  /** The guards that read `view.approved`. */
  watchers?: Set<Guard>;
  /** They were told that an approval is ready. */
  isApproved = false;
  /** What guards have read of the session. */
  visits?: Map<Guard, Visit>;
  claim?: Claim;
  clearance?: Clearance;
  denial?: Deny;
  error?: GuardError;
  /** The guard that is being asked, or that failed. */
  asking?: Guard;

  constructor(readonly tool: Tool) {
    this.call = { tool: tool.tool, args: undefined };
  }

  /** Whether it may use an approval that is ready. */
  get maySpend(): boolean {
    return !this.isAside && (this.isApproved || !this.watchers);
  }

  get effect(): Effect {
    if (this.error) return "error";
    if (this.denial || this.clearance?.refusal) return "deny";
    const isApproved = this.clearance?.spent?.approval !== undefined;
    const waits = this.answers.some(
      ({ verdict }) => verdict.effect === "ask" && !(isApproved && verdict.terms.length > 0),
    );
    return waits ? "ask" : "allow";
  }

  get reason(): string | undefined {
    if (this.error) return this.error.message;
    if (this.denial) return this.denial.reason || "A guard denied it";
    if (this.clearance?.refusal) return this.clearance.refusal.reason;
    const asks = this.answers.filter(({ verdict }) => verdict.effect === "ask");
    if (asks.length === 0) return undefined;
    return asks.map(({ verdict }) => (verdict as Ask).reason || "It needs an approval").join("; ");
  }

  /** The decision as it goes into the log, and the text of its details. */
  seal(now: number): { decision: Decision; details: string } {
    const terms = this.error ? undefined : this.clearance?.opened?.terms;
    const remarks = { reason: this.reason, terms, shadow: this.#shadowReason() };
    const details = detailsOf(this.call, remarks, this.tool.secrets);
    const { text, digest } = sealDetails(details);
    const decision = this.#decision(now, this.id, details.reason);
    decision.receipt.details = digest;
    return { decision, details: text };
  }

  /** The decision outside any log. No details are kept, so its receipt has no digest of them. */
  conclude(now: number, id: string = this.id): Decision {
    return this.#decision(now, id, this.maskedReason);
  }

  get maskedReason(): string | undefined {
    const { call, reason, tool } = this;
    return reason && detailsOf(call, { reason }, tool.secrets).reason;
  }

  #decision(now: number, id: string, reason = ""): Decision {
    const { call, effect } = this;
    const { refusal, approval, opened, repeats } = (!this.error && this.clearance) || NOTHING;
    const verdicts = this.answers.map(({ guard, verdict }) => recordOf(guard, verdict));
    if (this.asking) verdicts.push({ guard: this.asking.name, effect: "error" });
    if (refusal) verdicts.push(recordOf({ name: refusal.guard }, { ...refusal, effect: "deny" }));

    const receipt: DecisionReceipt = {
      v: RECEIPT_VERSION,
      kind: "decision",
      id,
      time: isoTime(now),
      effect,
      tool: call.tool,
      verdicts,
    };
    // Absent fields are left out, so that a decision survives a round trip through JSON unchanged.
    if (call.principal) receipt.principal = call.principal.id;
    if (call.tenant) receipt.tenant = call.tenant;
    if (call.agent) receipt.agent = call.agent;
    if (call.session) receipt.session = call.session;
    if (call.provider) receipt.provider = call.provider;
    if (call.capability) receipt.capability = call.capability;
    if (this.error) receipt.failure = this.error.failure;
    if (approval) receipt.approval = approval.id;
    if (opened) receipt.request = opened.request;
    if (repeats) receipt.repeats = repeats;
    if (this.trace) receipt.trace = this.trace;

    const decision: Decision =
      effect === "allow"
        ? { effect, tool: call.tool, receipt }
        : { effect, tool: call.tool, reason, receipt };
    if (approval && effect !== "allow") decision.approval = approval;
    if (refusal?.retryAt) decision.retryAt = refusal.retryAt;
    return decision;
  }

  #shadowReason(): string | undefined {
    let text: string | undefined;
    for (const { verdict } of this.answers) {
      const reason = verdict.effect === "allow" ? verdict.shadow?.reason : undefined;
      if (reason) text = text ? `${text}; ${reason}` : reason;
    }
    return text && (this.token?.scrub(text) ?? text);
  }
}

const NOTHING: Clearance = {};

function recordOf(guard: Pick<Guard, "name">, verdict: Verdict): VerdictRecord {
  const { effect, rules, policy, evidence } = verdict;
  const record: VerdictRecord = { guard: guard.name, effect };
  if (rules?.length) record.rules = [...rules];
  if (policy) record.policy = policy;
  if (evidence) record.evidence = { ...evidence };
  if (effect !== "deny" && verdict.charges?.length)
    record.limits = verdict.charges.map(({ id }) => id);
  if (effect === "allow" && verdict.shadow) record.shadow = verdict.shadow.effect;
  return record;
}
