import { CapabilityNotGrantedError } from "../gate/errors.ts";
import type { AgentStatus } from "./agent-routes.ts";
import { ApprovalWait, type WaitOptions } from "./approval-wait.ts";
import { type Grant, type GrantRequest, holds } from "./grants.ts";

interface AgentRoutes {
  status(signal: AbortSignal): Promise<AgentStatus>;
  request(request: GrantRequest, signal: AbortSignal): Promise<AgentStatus>;
}

/**
 * One agent's requests for more capabilities. A provider keeps a single request for each agent: a
 * second one is dropped while the first is pending, and erases it once it is approved.
 */
export class Escalations {
  #queue: Promise<unknown> = Promise.resolve();
  /** The latest refusal of each capability. */
  readonly #refusals = new Map<string, Error>();

  constructor(
    private readonly routes: AgentRoutes,
    private readonly options: WaitOptions,
  ) {}

  /** Resolves once the agent holds the capability. */
  request(request: GrantRequest, signal?: AbortSignal): Promise<void> {
    const wait = new ApprovalWait(`The request for ${JSON.stringify(request.name)}`, this.options);
    const earlier = this.#refusals.get(request.name);
    return wait.run(signal, () => {
      const before = this.#queue;
      const turn = before.then(() => {
        // Calls that queued up for one capability share its refusal, so a person says no once.
        const latest = this.#refusals.get(request.name);
        if (latest !== earlier) throw latest;
        return this.#escalate(request, wait);
      });
      // An onApproval that never returns must not hold the queue past its deadline.
      const abandoned = new Promise((resolve) => wait.signal.addEventListener("abort", resolve));
      this.#queue = before.then(() => Promise.race([turn, abandoned])).catch(() => {});
      return turn;
    });
  }

  async #escalate(request: GrantRequest, wait: ApprovalWait): Promise<void> {
    const { name } = request;
    const poll = (): Promise<AgentStatus> => this.routes.status(wait.signal);

    // The poll also collects an approval that nobody has collected yet.
    let status = await poll();
    if (!holds(status.grants, name)) status = await wait.outlast(status, poll);
    // Asking for a held capability would replace its grant, constraints and all.
    if (holds(status.grants, name)) return;

    const old = status.grants.find(({ capability }) => capability === name);
    // For the same reason, asking again could undo an operator's denial.
    if (old?.status !== "denied") {
      const answer = await this.routes.request(keepingConstraints(request, old), wait.signal);
      status = await wait.outlast(answer, poll);
      if (!answer.approval && !holds(status.grants, name)) status = await poll();
    }
    // A denial and an expiry leave no trace but the missing grant.
    if (holds(status.grants, name)) return;
    const message = `The provider did not grant ${JSON.stringify(name)}: the request was denied or expired, or there is no such capability. Ask its operator`;
    const refusal = new CapabilityNotGrantedError(name, undefined, message);
    this.#refusals.set(name, refusal);
    throw refusal;
  }
}

/** An expired grant is renewed no wider than it was. */
function keepingConstraints(request: GrantRequest, old: Grant | undefined): GrantRequest {
  if (!old?.constraints) return request;
  return { name: request.name, constraints: { ...request.constraints, ...old.constraints } };
}
