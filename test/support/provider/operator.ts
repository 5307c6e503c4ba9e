import {
  type Agent,
  type Approval,
  type GrantRequest,
  grant,
  hostId,
  type State,
} from "./state.ts";

export type Operator = ReturnType<typeof operatorOf>;

/** What a gateway's operator does in code, since no route does it. */
export function operatorOf(state: State) {
  const agent = (id: string): Agent => found(state.agents.get(id), `agent ${id}`);
  const approval = (id: string): Approval => found(agent(id).approval, `approval for ${id}`);

  return {
    /** The host's agents get any of `defaults` with no approval. */
    activateHost(thumbprint: string, defaults: string[]): void {
      const id = hostId(thumbprint);
      const active = { id, status: "active" as const, defaults };
      state.hosts.set(id, Object.assign(state.hosts.get(id) ?? {}, active));
    },
    revokeHost(thumbprint: string): void {
      const host = found(state.hosts.get(hostId(thumbprint)), `host ${thumbprint}`);
      host.status = "revoked";
      for (const each of state.agents.values()) if (each.host === host) each.status = "revoked";
    },
    approve(agentId: string): void {
      approval(agentId).state = "approved";
    },
    deny(agentId: string, reason: string): void {
      Object.assign(approval(agentId), { state: "denied", reason });
    },
    expireApproval(agentId: string): void {
      approval(agentId).expires = state.now();
    },
    grant(agentId: string, request: GrantRequest): void {
      grant(state, agent(agentId), request);
    },
    expireGrant(agentId: string, capability: string): void {
      const held = found(agent(agentId).grants.get(capability), `grant of ${capability}`);
      held.expires_at = new Date(state.now()).toISOString();
    },
    expireAgent(agentId: string, lifetime: "max" | "absolute"): void {
      agent(agentId).outlived = lifetime;
    },
    revokeAgent(agentId: string): void {
      agent(agentId).status = "revoked";
    },
  };
}

function found<T>(value: T | undefined, what: string): T {
  if (value === undefined) throw new Error(`The test provider has no ${what}`);
  return value;
}
