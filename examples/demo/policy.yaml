version: 1
rules:
  - id: tellers-pay
    allow: transfer
    when: '"teller" in principal.roles'
  - id: payment-cap
    deny: transfer
    when: args.amount > 1000
    reason: Payments over 1000 EUR are not for an agent to make
