version: 1
rules:
  - id: support
    allow: refund
  - id: large
    ask: refund
    when: args.amount > 100
    approvers: { roles: [manager] }
  - id: too-large
    deny: refund
    when: args.amount > 1000
