version: 1
rules:
  - id: tellers
    allow: transfer
    when: '"teller" in principal.roles'
  - id: ceiling
    deny: transfer
    when: args.amount > 100000
  - id: large
    ask: transfer
    when: args.amount > 1000
    approvers: { roles: [manager], expiresIn: 1h }
