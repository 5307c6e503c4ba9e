import { setTimeout as sleep } from "node:timers/promises";
import { ApprovalRequiredError } from "../gate/errors.ts";
import type { AgentStatus, ProviderApproval } from "./agent-routes.ts";

/** How to wait for a person at the provider. */
export interface WaitOptions {
  /** Shows the URL and the code to someone. Without it, a pending approval throws at once. */
  onApproval?(approval: ProviderApproval): unknown;
  /** The most that one registration or escalation may take. 600 000 by default. */
  readonly approvalTimeoutMs?: number;
  /** By default the provider's own, which is 5 s on the reference gateway. */
  readonly pollIntervalMs?: number;
}

const DEFAULT_TIMEOUT_MS = 600_000;
const DEFAULT_INTERVAL_MS = 5000;
const LEAST_INTERVAL_MS = 1000;
const MOST_INTERVAL_MS = 60_000;

/** One registration or escalation, bounded by a deadline and the caller's signal. */
export class ApprovalWait {
  readonly #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  #approval?: ProviderApproval;

  constructor(
    /** What needs the approval, as the start of a sentence. */
    private readonly subject: string,
    private readonly options: WaitOptions,
  ) {}

  async run<T>(signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
    signal?.throwIfAborted();
    const ms = this.options.approvalTimeoutMs ?? DEFAULT_TIMEOUT_MS;
    const late = `was not approved within ${ms} ms (approvalTimeoutMs)`;
    const timer = setTimeout(() => this.#controller.abort(this.#unapproved(late)), ms);
    const abort = (): void => this.#controller.abort(signal?.reason);
    signal?.addEventListener("abort", abort);
    try {
      // Raced, because a queue or the host's callback knows nothing of the signal.
      return await new Promise<T>((resolve, reject) => {
        this.signal.addEventListener("abort", () => reject(this.signal.reason));
        work().then(resolve, reject);
      });
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
  }

  /** Polls until no approval is pending, and gives the status then. */
  async outlast(first: AgentStatus, poll: () => Promise<AgentStatus>): Promise<AgentStatus> {
    const { approval } = first;
    if (!approval) return first;
    this.#approval = approval;
    const { onApproval, pollIntervalMs } = this.options;
    if (!onApproval) {
      throw this.#unapproved("needs an approval. Pass onApproval to wait for it, or try later");
    }
    await onApproval(approval);
    const asked = approval.intervalMs ?? DEFAULT_INTERVAL_MS;
    const ms = pollIntervalMs ?? Math.min(Math.max(asked, LEAST_INTERVAL_MS), MOST_INTERVAL_MS);
    for (;;) {
      await sleep(ms, undefined, { signal: this.signal });
      const status = await poll();
      if (!status.approval) return status;
    }
  }

  #unapproved(why: string): ApprovalRequiredError {
    const detail = { reason: this.#approval?.message, approval_url: this.#approval?.url };
    return new ApprovalRequiredError(`${this.subject} ${why}`, detail);
  }
}
