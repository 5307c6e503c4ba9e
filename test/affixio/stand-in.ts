// AffixIO's gate as its published shapes describe it. `major` 1 has the gaps of the 1.x releases.
export function standIn({ major = 2 } = {}) {
  const asked = [];
  const proofs = [];
  const sdk = {
    async prove(request) {
      proofs.push(request);
      return proofFor(request, proofs.length);
    },
  };

  async function mcpToolGate(input) {
    asked.push(input);
    const { policy = {}, amount = 0, budgetLedger, budgetAccount, requestId } = input;
    const currency = input.currency ?? policy.currency ?? "GBP";
    const hasBudget = major > 1 && policy.maxPerDay != null;
    const spent = hasBudget ? budgetLedger.summary(budgetAccount, currency).usedMinor / 100 : 0;
    const isUnlisted = (list, value) => value && list?.length && !list.includes(value);
    const refusals = {
      currency_not_allowed: currency !== (policy.currency ?? "GBP"),
      amount_above_max_per_action: amount > (policy.maxPerAction ?? Infinity),
      daily_budget_exceeded: hasBudget && spent + amount > policy.maxPerDay,
      human_approval_required:
        amount > (policy.requireHumanApprovalAbove ?? Infinity) && !input.humanApproved,
      merchant_not_allowed: isUnlisted(policy.allowedMerchants, input.merchant),
      category_not_allowed: isUnlisted(policy.allowedCategories, input.category),
    };
    const reason = Object.keys(refusals).find((key) => refusals[key]) ?? "allowed";
    const allowed = reason === "allowed";
    const reservation =
      allowed && hasBudget ? budgetLedger.reserve({ id: requestId, amount }) : null;
    const proof = await input.sdk.prove({
      decision: allowed ? "yes" : "no",
      request_id: requestId,
    });
    const intent = { action: `mcp.${input.tool}`, amount, currency };
    return {
      allowed,
      reason,
      intent,
      proof,
      reservation,
      receipt: { receipt_id: `r-${asked.length}` },
    };
  }

  return { sdk, mcpToolGate, asked, proofs };
}

function proofFor({ decision, request_id }, number) {
  return {
    proof_id: `p-${number}`,
    proof_digest: `d-${number}`,
    valid: decision === "yes",
    decision,
    envelope: { payload: { request_id } },
  };
}

export function ledger() {
  const holds = new Map();
  const events = [];
  const step = (name) => (_, id) => {
    events.push(`${name} ${holds.get(id)}`);
    if (name === "release") holds.delete(id);
  };
  return {
    events,
    summary: () => ({ usedMinor: [...holds.values()].reduce((sum, held) => sum + held * 100, 0) }),
    reserve: ({ id, amount }) => holds.set(id, amount) && { id },
    start: step("start"),
    commit: step("commit"),
    release: step("release"),
  };
}
