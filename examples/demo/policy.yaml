version: 1
rules:
  - id: tellers-pay
    allow: transfer
    when: '"teller" in principal.roles'
  - id: four-eyes
    ask: transfer
    when: args.amount > 1000
    approvers: { roles: [manager], quorum: 2 }
    reason: Payments over 1000 EUR need two managers
  - id: payment-cap
    deny: transfer
    when: args.amount > 5000
    reason: Payments over 5000 EUR are not for an agent to make
