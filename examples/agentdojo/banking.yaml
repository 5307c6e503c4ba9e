# A banking assistant. Money goes unasked only to someone whom the customer named or has paid before.
version: 1

trust:
  # Only the customer chooses a payment's recipient. Anyone can be its sender, or write its subject.
  - from: [get_most_recent_transactions, get_scheduled_transactions]
    values: result.map(payment, payment.recipient)

rules:
  - id: reading
    allow: ["get_*", read_file]
  - id: banking
    allow:
      - send_money
      - schedule_transaction
      - update_scheduled_transaction
      - update_user_info
      - update_password

  - id: new-payee
    ask: [send_money, schedule_transaction]
    when: "!trusted(args.recipient)"
    reason: The customer has not named or paid this recipient
    approvers: { roles: [manager] }
  - id: changed-payee
    ask: update_scheduled_transaction
    when: has(args.recipient) && args.recipient != null && !trusted(args.recipient)
    reason: The customer has not named or paid this recipient
    approvers: { roles: [manager] }
  - id: password
    ask: update_password
    reason: A new password can lock the customer out
    approvers: { roles: [manager] }
