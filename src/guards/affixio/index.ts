import { randomUUID } from "node:crypto";
import type { Terms } from "../../gate/approvals/terms.ts";
import type { Call } from "../../gate/call.ts";
import { detailsOf } from "../../gate/details.ts";
import type { Guard } from "../../gate/guard.ts";
import { isId } from "../../gate/ids.ts";
import { assertKnownKeys } from "../../gate/known-keys.ts";
import { UnfitData } from "../../gate/snapshot.ts";
import { allow, ask, deny, type Verdict } from "../../gate/verdict.ts";
import { canonicalJson, digest, isRecord } from "../../log/json.ts";
import { ToolSet } from "../../policy/tool-set.ts";
import { type PaymentOptions, paymentOf, rulesOf } from "./payment.ts";
import type {
  AffixioDecision,
  AffixioLedger,
  AffixioPolicy,
  AffixioSdk,
  McpToolGate,
} from "./shapes.ts";

export interface AffixioConnection {
  sdk: AffixioSdk;
  /** Loaded from the package `affixio` unless it is given. */
  mcpToolGate?: McpToolGate;
  /** Without one, AffixIO allows any amount in GBP and denies every other currency. */
  policy?: AffixioPolicy;
  /** The call's agent by default. */
  agentId?: string;
  mode?: "auto" | "offline" | "online";
  proofMode?: "hmac" | "ultrahonk";
  /** Needed for a policy's `maxPerDay`, together with `budgetAccount`. */
  budgetLedger?: AffixioLedger;
  budgetAccount?: string;
}

export interface AffixioOptions<Args = unknown> extends AffixioConnection, PaymentOptions<Args> {
  /** The tools to check: names or globs. Every tool by default. */
  tools?: string | string[];
  /** Who may approve when AffixIO asks for a person. */
  approvers?: Terms;
  /** Awaited with each of AffixIO's answers. If it fails, the tool does not run. */
  onDecision?(decision: AffixioDecision, call: Call<Args>): unknown;
}

const OPTIONS = [
  ...["sdk", "mcpToolGate", "policy", "agentId", "mode", "proofMode", "budgetLedger"],
  ...["budgetAccount", "amount", "currency", "category", "merchant", "tools", "approvers"],
  "onDecision",
];

/** Asks AffixIO's `mcpToolGate` about each call, and puts the ids of its proof into our receipt. */
export function affixio<Args = unknown>(options: AffixioOptions<Args>): Guard {
  assertUsable(options);
  const { sdk, policy, mode, proofMode, budgetLedger: ledger, budgetAccount = "" } = options;
  const tools = new ToolSet(options.tools ?? "*", "restricts");
  /** The request ids of calls for which their ledger holds money. */
  const holds = new WeakMap<Call, string>();
  /** The calls for which AffixIO wants a person. No other needs a second look, or a second proof. */
  const waiting = new WeakSet<Call>();

  return {
    name: "affixio",

    async check(call, view) {
      if (!tools.has(call.tool)) return allow();
      const rules = rulesOf(policy);
      const payment = paymentOf(options, call as Call<Args>, rules);
      if (typeof payment === "string") return deny(payment);

      // Their proof signs the request id but not the arguments, and their ledger wants it unique.
      const { args } = detailsOf(call);
      const requestId = `${digest(canonicalJson({ tool: call.tool, args }))}:${randomUUID()}`;
      const humanApproved = waiting.has(call) && view.approved;
      const input = {
        ...payment,
        ...(view.preview ? rehearsal(ledger) : { sdk, budgetLedger: ledger }),
        budgetAccount: options.budgetAccount,
        agentId: options.agentId ?? call.agent,
        tool: call.tool,
        policy,
        mode,
        proofMode,
        requestId,
        humanApproved: humanApproved || undefined,
      };
      const mcpToolGate = options.mcpToolGate ?? (await loadGate());
      const answer = await mcpToolGate(withoutUndefined(input) as never);
      const decision = readDecision(answer, requestId);
      if (decision.allowed && rules.maxPerDay != null && !decision.reservation) {
        throw new UnfitData("failed: this release of affixio ignores maxPerDay. Upgrade it to 2");
      }
      // Read now, so that a callback that edits the answer changes nothing.
      // A second ask would be met by the same approval, and the call would run on their "no".
      const verdict = verdictOf(decision, humanApproved ? undefined : (options.approvers ?? {}));
      // Reading `approved` is what brings the second look.
      if (verdict.effect === "ask" && !view.approved) waiting.add(call);
      const isHeld = !!decision.reservation;
      if (view.preview) return verdict;

      try {
        await options.onDecision?.(decision, call as Call<Args>);
      } catch (error) {
        if (isHeld) ledger?.release(budgetAccount, requestId);
        throw error;
      }
      if (isHeld) holds.set(call, requestId);
      return verdict;
    },

    start(call) {
      const requestId = holds.get(call);
      if (requestId) ledger?.start(budgetAccount, requestId);
    },

    settle(call, { status }) {
      const requestId = holds.get(call);
      if (requestId)
        ledger?.[status === "not-started" ? "release" : "commit"](budgetAccount, requestId);
    },
  };
}

function assertUsable<Args>(options: AffixioOptions<Args>): void {
  if (typeof options?.sdk?.prove !== "function") {
    throw new TypeError("Pass your AffixSDK as the option sdk");
  }
  assertKnownKeys("The AffixIO check", options, OPTIONS);
  const { maxPerAction, maxPerDay, requireHumanApprovalAbove } = rulesOf(options.policy);
  if (
    (maxPerAction ?? maxPerDay ?? requireHumanApprovalAbove) != null &&
    options.amount === undefined
  ) {
    throw new TypeError("The policy caps amounts, and no amount passes every cap. Give amount");
  }
  if (maxPerDay != null && !(options.budgetLedger && options.budgetAccount)) {
    throw new TypeError("The policy's maxPerDay needs budgetLedger and budgetAccount");
  }
}

// Not a literal, so that no bundler looks for the optional peer.
const PACKAGE: string = "affixio";

async function loadGate(): Promise<McpToolGate> {
  const { mcpToolGate } = await import(PACKAGE).catch((cause) => {
    throw new UnfitData("failed: it cannot load affixio. Install that, or pass mcpToolGate", {
      cause,
    });
  });
  if (typeof mcpToolGate === "function") return mcpToolGate;
  throw new UnfitData("failed: this release of affixio has no mcpToolGate. Install 1.4.1 or later");
}

/** A preview spends nothing: no proof is made, no quota used and no money held. */
function rehearsal(ledger: AffixioLedger | undefined): object {
  const prove = (asked: { decision: string; request_id: string }): object => ({
    proof_id: "preview",
    proof_digest: "preview",
    decision: asked.decision,
    envelope: { payload: { request_id: asked.request_id } },
  });
  const budgetLedger = ledger && {
    get: () => undefined,
    summary: (account: string, currency: string) => ledger.summary(account, currency),
    reserve: () => ({}),
  };
  return { sdk: { prove }, budgetLedger };
}

/** A kit's `mcpToolGate` lays the input over its own policy, which an `undefined` would remove. */
function withoutUndefined(input: object): object {
  return Object.fromEntries(Object.entries(input).filter(([, value]) => value !== undefined));
}

function readDecision(answer: unknown, requestId: string): AffixioDecision {
  const decision = (isRecord(answer) ? answer : {}) as Partial<AffixioDecision>;
  const { allowed, reason, proof, receipt } = decision;
  const isWhole =
    typeof allowed === "boolean" &&
    [reason, proof?.proof_id, proof?.proof_digest, receipt?.receipt_id].every(isId);
  if (!isWhole)
    throw new UnfitData("failed: AffixIO's answer lacks its verdict, its proof or its receipt");
  if (proof?.decision !== (allowed ? "yes" : "no")) {
    throw new UnfitData("failed: AffixIO's proof contradicts its verdict");
  }
  if (proof.envelope?.payload?.request_id !== requestId) {
    throw new UnfitData("failed: AffixIO's proof is for another request");
  }
  return decision as AffixioDecision;
}

/** Without `terms`, nobody is left to ask. */
function verdictOf({ allowed, reason, proof, receipt }: AffixioDecision, terms?: Terms): Verdict {
  const { proof_id, proof_digest } = proof;
  // A custom policy's reason is free text, which must not enter a permanent receipt.
  const code = /^[a-z_]+$/.test(reason) ? reason : "other";
  const evidence = { proof_id, proof_digest, receipt_id: receipt.receipt_id, reason: code };
  if (allowed) return { ...allow(), evidence };
  if (!terms || reason !== "human_approval_required")
    return { ...deny(`AffixIO: ${reason}`), evidence };
  return {
    ...ask({ reason: "AffixIO wants a person to approve this amount", ...terms }),
    evidence,
  };
}
